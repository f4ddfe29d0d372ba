//! An axis: where a value lies along it, and which values get a tick.

/// How values are spaced.
#[derive(Clone, Copy)]
pub enum Scale {
    /// Evenly.
    Linear,
    /// By their logarithm.
    Log,
    /// Evenly up to this size, and beyond it by their logarithm, to either side of zero.
    Signed(f64),
}

/// An axis.
pub struct Axis {
    pub title: String,
    pub label: fn(f64) -> String,
    scale: Scale,
    /// Its ends, in the scale's own even spacing.
    ends: (f64, f64),
}

impl Scale {
    fn apply(self, value: f64) -> f64 {
        match self {
            Self::Linear => value,
            Self::Log => value.max(1e-9).ln(),
            Self::Signed(knee) => (value / knee).asinh(),
        }
    }

    fn undo(self, spaced: f64) -> f64 {
        match self {
            Self::Linear => spaced,
            Self::Log => spaced.exp(),
            Self::Signed(knee) => spaced.sinh() * knee,
        }
    }
}

impl Axis {
    /// An axis that takes in all of `values`, with a little room to spare.
    pub fn around(
        title: &str,
        scale: Scale,
        label: fn(f64) -> String,
        values: impl IntoIterator<Item = f64>,
    ) -> Self {
        let spaced = values
            .into_iter()
            .map(|value| scale.apply(value))
            .filter(|value| value.is_finite());
        let (low, high) = spaced
            .fold(None, |ends, value| {
                let (low, high): (f64, f64) = ends.unwrap_or((value, value));
                Some((low.min(value), high.max(value)))
            })
            .unwrap_or_default();
        let room = if high > low {
            (high - low) * 0.05
        } else {
            (low.abs() * 0.1).max(1.0)
        };
        let start = if matches!(scale, Scale::Linear) && low == 0.0 {
            0.0
        } else {
            low - room
        };
        Self {
            title: title.into(),
            label,
            scale,
            ends: (start, high + room),
        }
    }

    /// How far along a value lies, from 0 to 1.
    pub fn fraction(&self, value: f64) -> f64 {
        ((self.scale.apply(value) - self.ends.0) / (self.ends.1 - self.ends.0)).clamp(0.0, 1.0)
    }

    /// The value that lies this far along.
    pub fn value(&self, fraction: f64) -> f64 {
        self.scale
            .undo(self.ends.0 + fraction * (self.ends.1 - self.ends.0))
    }

    /// Round values, no closer than `gap` of the axis's length.
    pub fn ticks(&self, gap: f64) -> Vec<f64> {
        let (low, high) = (self.value(0.0), self.value(1.0));
        let decades = |steps: &'static [f64]| {
            steps
                .iter()
                .flat_map(|step| (-4..16).map(move |power| step * 10f64.powi(power)))
        };
        // The roundest come first, and so are the ones kept.
        let candidates: Vec<f64> = match self.scale {
            Scale::Log if high / low > 4.0 => [1.0]
                .into_iter()
                .chain(decades(if high / low > 2e3 {
                    &[1.0]
                } else if high / low > 20.0 {
                    &[1.0, 2.0, 5.0]
                } else {
                    &[1.0, 5.0, 2.0, 3.0, 8.0]
                }))
                .collect(),
            Scale::Signed(knee) => {
                let sizes = decades(if high - low > 300.0 * knee {
                    &[1.0]
                } else {
                    &[1.0, 3.0]
                })
                .filter(|&size| size >= knee / 2.0);
                [0.0]
                    .into_iter()
                    .chain(sizes.flat_map(|size| [size, -size]))
                    .collect()
            }
            _ => {
                let steps = decades(&[1.0, 2.0, 5.0])
                    .filter(|&step| self.fraction(high - step) <= 1.0 - gap);
                let step = steps.fold(high - low, f64::min);
                (0..40)
                    .map(|index| ((low / step).ceil() + f64::from(index)) * step)
                    .collect()
            }
        };
        let mut ticks: Vec<f64> = Vec::new();
        for value in candidates
            .into_iter()
            .filter(|value| (low..=high).contains(value))
        {
            if ticks
                .iter()
                .all(|&tick| (self.fraction(tick) - self.fraction(value)).abs() >= gap * 0.999)
            {
                ticks.push(value);
            }
        }
        ticks
    }
}

/// A number to three figures, in the largest of `units` that it reaches.
fn in_units(value: f64, units: [&str; 4]) -> String {
    let power = (0..units.len())
        .rfind(|&power| value.abs() >= 0.9995 * 1000f64.powi(power as i32))
        .unwrap_or(0);
    let scaled = value / 1000f64.powi(power as i32);
    let decimals = if scaled.abs() < 10.0 { 100.0 } else { 10.0 };
    // Adding zero turns -0 into 0.
    format!(
        "{}{}",
        (scaled * decimals).round() / decimals + 0.0,
        if value == 0.0 { "" } else { units[power] }
    )
}

/// The label of a time in nanoseconds.
pub fn time(ns: f64) -> String {
    in_units(ns, [" ns", " µs", " ms", " s"])
}

/// The label of a count.
pub fn amount(count: f64) -> String {
    in_units(count, ["", "k", "M", "G"])
}

/// The label of a ratio, as a change.
pub fn change(ratio: f64) -> String {
    match ((ratio - 1.0) * 1e4).round() / 100.0 {
        0.0 => "0%".into(),
        percent => format!("{percent:+}%"),
    }
}
