//! Exact numbers from text, and changes of scale that lose nothing.

use super::Type;

/// `digits` ÷ 10^`scale`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exact {
    pub digits: i128,
    pub scale: i32,
}

impl Exact {
    /// Reads `-12.50` or `1.25E+3`. Too many significant digits give `None`, as does any other text.
    #[inline]
    pub fn parse(text: &str) -> Option<Self> {
        if let Ok(whole) = text.parse::<i64>() {
            return Some(Self { digits: whole.into(), scale: 0 });
        }
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let unsigned = mantissa.strip_prefix(['-', '+']).unwrap_or(mantissa);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        if whole.is_empty() && fraction.is_empty() {
            return None;
        }
        let fraction = fraction.trim_end_matches('0');
        let digits = whole.bytes().chain(fraction.bytes()).try_fold(0i128, |number, digit| {
            number.checked_mul(10)?.checked_add(char::from(digit).to_digit(10)?.into())
        })?;
        let scale = i32::try_from(fraction.len()).ok()?.checked_sub(exponent.parse().ok()?)?;
        Some(Self { digits: if mantissa.starts_with('-') { -digits } else { digits }, scale })
    }

    /// The digits at another scale.
    #[inline]
    pub fn at_scale(self, scale: u8) -> Result<i128, &'static str> {
        let shift = i32::from(scale).saturating_sub(self.scale);
        if shift == 0 || self.digits == 0 {
            return Ok(self.digits);
        }
        let factor = 10i128.checked_pow(shift.unsigned_abs());
        if shift > 0 {
            return factor.and_then(|factor| self.digits.checked_mul(factor)).ok_or(OUT_OF_RANGE);
        }
        let divisor = factor.filter(|factor| self.digits % factor == 0);
        divisor.map(|factor| self.digits / factor).ok_or("it would lose decimal places")
    }

    pub fn to_decimal(self, precision: u8, scale: u8) -> Result<i128, &'static str> {
        let digits = self.at_scale(scale)?;
        let limit = 10u128.pow(precision.min(Type::MAX_PRECISION).into());
        if digits.unsigned_abs() < limit { Ok(digits) } else { Err(OUT_OF_RANGE) }
    }

    #[inline]
    pub fn to_whole<T: TryFrom<i128>>(self) -> Result<T, &'static str> {
        T::try_from(self.at_scale(0)?).map_err(|_| OUT_OF_RANGE)
    }
}

pub const OUT_OF_RANGE: &str = "it is out of range";
