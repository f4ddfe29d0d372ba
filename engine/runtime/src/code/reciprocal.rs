//! Division by a constant as a multiplication, after Granlund and Montgomery, "Division by invariant
//! integers using multiplication" (1994).

/// What a compiler multiplies by, instead of dividing. For a dividend `n`, the quotient is:
///
/// | Bits | Unsigned | Signed, before adding 1 if `n` is negative |
/// | --- | --- | --- |
/// | 32 | `(n + increment) * multiplier >> 31 + log` | `n * multiplier >> 31 + log` |
/// | 64 | `((n - h >> 1) + h) >> log - 1` | `n + h >> log - 1` |
///
/// Products are 64 bits wide, and `h` is the high half of `n * multiplier`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reciprocal {
    /// The multiplier. That of a 64-bit division has lost its top bit, or has it read as a sign.
    pub multiplier: u64,
    /// The logarithm of the least power of two that the divisor does not exceed.
    pub log: u32,
    /// Whether the multiplier is rounded down, which is exact if the dividend is raised by one.
    pub increment: bool,
}

impl Reciprocal {
    /// For a divisor that is at least 2, is positive as a signed number, and if unsigned is no power of two.
    pub fn new(divisor: u64, is_64: bool, is_signed: bool) -> Self {
        let log = divisor.next_power_of_two().ilog2();
        let exponent = match (is_64, is_signed) {
            (false, _) => 31 + log,
            (true, true) => 63 + log,
            (true, false) => 64 + log,
        };
        let (power, divisor) = (1u128 << exponent, u128::from(divisor));
        let increment = !is_64 && !is_signed && divisor - power % divisor > 1 << (log - 1);
        Self {
            multiplier: (power / divisor + u128::from(!increment)) as u64,
            log,
            increment,
        }
    }
}
