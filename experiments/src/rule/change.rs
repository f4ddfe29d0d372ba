//! A change in one word. A verdict says whether to adopt a challenger, and so declines one that is
//! the same as readily as one that is slower.

use super::stats::{Interval, ONE};
use crate::words::words;

words! {
    /// Where the interval of a ratio of times lies, against a margin to either side of a tie.
    pub enum Change {
        /// Wholly below it.
        Faster = "faster",
        /// Wholly above it.
        Slower = "slower",
        /// Wholly inside it.
        Same = "the same",
        /// Across one of its ends.
        Unclear = "unclear",
    }
}

impl Change {
    /// The word for a ratio of times.
    pub fn of(time: Interval, margin_ppm: i64) -> Self {
        let (least, most) = (ONE - margin_ppm, ONE + margin_ppm);
        if time.high < least {
            Self::Faster
        } else if time.low > most {
            Self::Slower
        } else if time.low >= least && time.high <= most {
            Self::Same
        } else {
            Self::Unclear
        }
    }
}
