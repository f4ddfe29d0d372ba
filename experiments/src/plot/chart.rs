//! What every plot shares: a frame, marks and text, in colours that read on light and dark pages.

use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::axis::Axis;
use crate::record::FIRST_CHALLENGER;
use crate::report::figures::plain;

/// A point, in the axes' values.
pub type Point = (f64, f64);

const WIDTH: i32 = 800;
const TOP: i32 = 64;
const BOTTOM: i32 = 52;
const RIGHT: i32 = 24;

/// A generous width for a character of a label, since the reader's font is unknown.
const LETTER: i32 = 7;

/// The page shows through, so text is a grey as far from white as from a dark theme.
pub const INK: RGBColor = RGBColor(0x76, 0x7d, 0x86);

const COLOURS: [(u8, u8, u8); 6] = [
    (0x2f, 0x81, 0xf7),
    (0xd9, 0x6c, 0x0b),
    (0x1f, 0x9d, 0x63),
    (0xb3, 0x5c, 0xd6),
    (0xe0, 0x4b, 0x6a),
    (0x9a, 0x8a, 0x14),
];

/// The colour and the shape that stand for one series. Neither alone has to be told apart.
#[derive(Clone, Copy)]
pub struct Series(pub usize);

impl Series {
    /// The series of an arm in an experiment with an incumbent, which is the same in every plot.
    pub fn of_arm(arm: usize) -> Self {
        // The incumbent's colour is never used again, however many challengers there are.
        let challenger = arm.checked_sub(FIRST_CHALLENGER);
        Self(challenger.map_or(0, |index| 1 + index % (COLOURS.len() - 1)))
    }

    pub fn colour(self) -> RGBColor {
        let (red, green, blue) = COLOURS[self.0 % COLOURS.len()];
        RGBColor(red, green, blue)
    }
}

/// A plot being drawn.
pub struct Chart<'a> {
    area: DrawingArea<SVGBackend<'a>, Shift>,
    pub x: Axis,
    pub y: Axis,
    left: i32,
    bottom: i32,
    /// The boxes that labels have taken, as left, top and right.
    labelled: Vec<(i32, i32, i32)>,
}

/// A plot's size and wording.
pub struct Canvas {
    pub title: String,
    pub legend: Vec<(Series, String)>,
    pub height: i32,
    /// The room for the vertical axis's labels.
    pub left: i32,
}

impl Canvas {
    /// A frame whose legend has the first series, the second and so on.
    pub fn new(title: String, legend: Vec<String>) -> Self {
        Self::keyed(title, (0..).map(Series).zip(legend).collect())
    }

    /// A frame whose legend has these series.
    pub fn keyed(title: String, legend: Vec<(Series, String)>) -> Self {
        Self {
            title,
            legend,
            height: 420,
            left: 84,
        }
    }

    /// Draws the frame and then `content`, and returns the SVG. An axis without a title
    /// is left for `content` to label.
    pub fn draw(
        self,
        x: Axis,
        y: Axis,
        content: impl FnOnce(&mut Chart) -> Result<()>,
    ) -> Result<String> {
        let mut svg = String::new();
        let area = SVGBackend::with_string(&mut svg, (WIDTH as u32, self.height as u32))
            .into_drawing_area();
        let mut chart = Chart {
            area,
            x,
            y,
            left: self.left,
            bottom: self.height - BOTTOM,
            labelled: Vec::new(),
        };
        chart.area.draw_text(
            &shortened(&self.title, 90),
            &style(INK, 19, HPos::Left),
            (12, 16),
        )?;
        let (mut place, room) = (18, 96 / self.legend.len().max(1));
        for (series, name) in &self.legend {
            let name = shortened(name, room.max(6));
            chart.mark_at((place, 42), *series)?;
            chart.text(&name, (place + 10, 42), INK, HPos::Left)?;
            place += 32 + LETTER * name.chars().count() as i32;
        }
        chart.axes()?;
        content(&mut chart)?;
        chart.area.present()?;
        drop(chart);
        Ok(svg)
    }
}

fn style(colour: RGBColor, size: u32, anchor: HPos) -> TextStyle<'static> {
    ("sans-serif", size)
        .into_font()
        .color(&colour)
        .pos(Pos::new(anchor, VPos::Center))
}

/// Text of at most `most` characters that XML can hold.
pub fn shortened(text: &str, most: usize) -> String {
    let text = plain(text).replace(['\u{fffe}', '\u{ffff}'], " ");
    if text.chars().count() <= most {
        text
    } else {
        text.chars().take(most - 1).chain(['…']).collect()
    }
}

impl Chart<'_> {
    fn pixel(&self, (x, y): Point) -> (i32, i32) {
        let across = self.x.fraction(x) * f64::from(WIDTH - RIGHT - self.left);
        let up = self.y.fraction(y) * f64::from(self.bottom - TOP);
        (
            self.left + across.round() as i32,
            self.bottom - up.round() as i32,
        )
    }

    fn text(&self, text: &str, at: (i32, i32), colour: RGBColor, anchor: HPos) -> Result<()> {
        Ok(self.area.draw_text(text, &style(colour, 15, anchor), at)?)
    }

    fn axes(&self) -> Result<()> {
        let ticks = self.x.ticks(70.0 / f64::from(WIDTH - RIGHT - self.left));
        for tick in ticks.into_iter().filter(|_| !self.x.title.is_empty()) {
            self.vertical(tick, INK.mix(0.2))?;
            self.column_label(tick, &(self.x.label)(tick))?;
        }
        self.text(
            &self.x.title,
            ((self.left + WIDTH - RIGHT) / 2, self.bottom + 36),
            INK,
            HPos::Center,
        )?;
        if !self.y.title.is_empty() {
            for tick in self.y.ticks(30.0 / f64::from(self.bottom - TOP)) {
                self.horizontal(tick, INK.mix(0.2))?;
                self.row_label(tick, &(self.y.label)(tick))?;
            }
            let upright = style(INK, 15, HPos::Center).transform(FontTransform::Rotate270);
            self.area
                .draw_text(&self.y.title, &upright, (14, (TOP + self.bottom) / 2))?;
        }
        Ok(self.area.draw(&Rectangle::new(
            [(self.left, TOP), (WIDTH - RIGHT, self.bottom)],
            INK.mix(0.6),
        ))?)
    }

    /// Writes a label under the frame.
    pub fn column_label(&self, x: f64, text: &str) -> Result<()> {
        let at = (self.pixel((x, 0.0)).0, self.bottom + 14);
        self.text(text, at, INK, HPos::Center)
    }

    /// Writes a label to the left of the frame.
    pub fn row_label(&self, y: f64, text: &str) -> Result<()> {
        self.text(
            text,
            (self.left - 8, self.pixel((0.0, y)).1),
            INK,
            HPos::Right,
        )
    }

    pub fn line(
        &self,
        points: impl IntoIterator<Item = Point>,
        style: impl Into<ShapeStyle>,
    ) -> Result<()> {
        let pixels: Vec<_> = points.into_iter().map(|point| self.pixel(point)).collect();
        Ok(self.area.draw(&PathElement::new(pixels, style))?)
    }

    /// Draws the graph of a function across the whole frame.
    pub fn curve(&self, function: impl Fn(f64) -> f64, style: impl Into<ShapeStyle>) -> Result<()> {
        let inside = |y: f64| (self.y.value(0.0)..=self.y.value(1.0)).contains(&y);
        let points: Vec<Point> = (0..=400)
            .map(|step| self.x.value(f64::from(step) / 400.0))
            .map(|x| (x, function(x)))
            .filter(|point| inside(point.1))
            .collect();
        // Few points, since each is rounded to a pixel and many would make a straight line wobble.
        self.line(
            points.iter().step_by(25).chain(points.last()).copied(),
            style,
        )
    }

    pub fn vertical(&self, x: f64, style: impl Into<ShapeStyle>) -> Result<()> {
        self.line([(x, f64::MIN), (x, f64::MAX)], style)
    }

    pub fn horizontal(&self, y: f64, style: impl Into<ShapeStyle>) -> Result<()> {
        self.line([(f64::MIN, y), (f64::MAX, y)], style)
    }

    /// Tints the rectangle between two corners.
    pub fn shade(&self, from: Point, to: Point, colour: RGBColor) -> Result<()> {
        self.fill(from, to, colour.mix(0.13))
    }

    /// Fills the rectangle between two corners.
    pub fn fill(&self, from: Point, to: Point, colour: RGBAColor) -> Result<()> {
        let corners = [self.pixel(from), self.pixel(to)];
        Ok(self.area.draw(&Rectangle::new(corners, colour.filled()))?)
    }

    /// Draws a ring around a point.
    pub fn ring(&self, at: Point, radius: i32, colour: RGBColor) -> Result<()> {
        Ok(self
            .area
            .draw(&Circle::new(self.pixel(at), radius, colour.stroke_width(2)))?)
    }

    /// Writes text just after a point, whatever is there.
    pub fn caption(&self, at: Point, text: &str, colour: RGBColor) -> Result<()> {
        let (x, y) = self.pixel(at);
        self.text(&shortened(text, 80), (x + 4, y), colour, HPos::Left)
    }

    pub fn mark(&self, at: Point, series: Series) -> Result<()> {
        self.mark_at(self.pixel(at), series)
    }

    fn mark_at(&self, (x, y): (i32, i32), series: Series) -> Result<()> {
        let fill = series.colour().filled();
        let corners: &[(i32, i32)] = match series.0 % 5 {
            0 => return Ok(self.area.draw(&Circle::new((x, y), 4, fill))?),
            1 => &[(-5, 0), (0, -5), (5, 0), (0, 5)],
            2 => &[(-5, 4), (0, -5), (5, 4)],
            3 => &[(-4, -4), (4, -4), (4, 4), (-4, 4)],
            _ => &[(-5, -4), (5, -4), (0, 5)],
        };
        Ok(self.area.draw(&Polygon::new(
            corners
                .iter()
                .map(|(dx, dy)| (x + dx, y + dy))
                .collect::<Vec<_>>(),
            fill,
        ))?)
    }

    /// Keeps labels off a point.
    pub fn reserve(&mut self, at: Point) {
        let (x, y) = self.pixel(at);
        self.labelled.push((x - 4, y, x + 4));
    }

    /// Writes text beside a point, in the first place that is free; or not at all.
    pub fn label(&mut self, at: Point, text: &str, colour: RGBColor) -> Result<()> {
        let ((x, y), text) = (self.pixel(at), shortened(text, 70));
        let width = LETTER * text.chars().count() as i32;
        for (row, after) in [-9, 9, -21, 21]
            .into_iter()
            .flat_map(|rise| [(y + rise, true), (y + rise, false)])
        {
            let (left, right) = if after {
                (x + 8, x + 8 + width)
            } else {
                (x - 8 - width, x - 8)
            };
            let inside = left >= self.left
                && right <= WIDTH - RIGHT
                && (TOP + 8..=self.bottom - 8).contains(&row);
            if inside
                && self
                    .labelled
                    .iter()
                    .all(|taken| taken.2 < left || right < taken.0 || (taken.1 - row).abs() >= 12)
            {
                self.labelled.push((left, row, right));
                return if after {
                    self.text(&text, (left, row), colour, HPos::Left)
                } else {
                    self.text(&text, (right, row), colour, HPos::Right)
                };
            }
        }
        Ok(())
    }
}
