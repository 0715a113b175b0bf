//! Numbers as text spells them, read exactly.

/// The most digits that a decimal holds.
pub const MAX_DIGITS: i32 = 38;

/// Any number of this many digits survives as a float.
const FLOAT_DIGITS: i32 = 15;

/// `digits` times ten to the `exponent`.
#[derive(Debug, Clone, Copy)]
pub struct Number {
    digits: i128,
    exponent: i32,
    /// Of `digits`, without leading zeros.
    length: i32,
    pub has_exponent: bool,
    /// Not spelt as only codes are: `007`, `+4930`, `12.` or `12E3`.
    pub is_plain: bool,
}

impl Number {
    #[inline]
    pub fn parse(text: &[u8], decimal_mark: u8) -> Option<Self> {
        let (sign, unsigned) = split_sign(text);
        let (mut digits, mut length) = (0_i128, 0);
        let mut take_digits = |text: &[u8]| {
            let mut count = 0;
            while let Some(digit @ b'0'..=b'9') = text.get(count) {
                digits = digits.wrapping_mul(10).wrapping_add(i128::from(digit - b'0'));
                length += i32::from(digits != 0);
                count += 1;
            }
            count
        };
        let whole = take_digits(unsigned);
        let has_mark = unsigned.get(whole) == Some(&decimal_mark);
        let places = if has_mark { take_digits(&unsigned[whole + 1..]) } else { 0 };
        let rest = &unsigned[whole + usize::from(has_mark) + places..];
        if whole + places == 0 || length > MAX_DIGITS {
            return None;
        }
        let mut is_plain = sign != Some(b'+') && (whole <= 1 || unsigned[0] != b'0') && has_mark == (places > 0);
        let power: i16 = match rest {
            [] => 0,
            [b'e' | b'E', power @ ..] => {
                is_plain &= has_mark || split_sign(power).0.is_some();
                str::from_utf8(power).ok()?.parse().ok()?
            }
            _ => return None,
        };
        let digits = if sign == Some(b'-') { -digits } else { digits };
        Some(Self {
            digits,
            exponent: i32::from(power) - places as i32,
            length,
            has_exponent: !rest.is_empty(),
            is_plain,
        })
    }

    pub fn whole_digits(&self) -> i32 {
        if self.digits == 0 { 0 } else { (self.length + self.exponent).max(0) }
    }

    pub fn places(&self) -> i32 {
        (-self.exponent).max(0)
    }

    /// In units of the last of `places` decimal places, unless that would round or overflow.
    #[inline]
    pub fn scaled(&self, places: i8) -> Option<i128> {
        match self.exponent + i32::from(places) {
            0 => Some(self.digits),
            _ if self.digits == 0 => Some(0),
            shift @ 1.. => self.digits.checked_mul(10_i128.checked_pow(shift as u32)?),
            shift => 10_i128
                .checked_pow(shift.unsigned_abs())
                .filter(|unit| self.digits % unit == 0)
                .map(|unit| self.digits / unit),
        }
    }

    /// Whether the nearest float prints as this very number, which `text` spells.
    #[inline]
    pub fn survives_as_float(&self, text: &[u8], decimal_mark: u8) -> bool {
        (self.length <= FLOAT_DIGITS && self.exponent.abs() < 290)
            || float(text, decimal_mark).is_some_and(|float| self.is_printed_by(float))
    }

    fn is_printed_by(&self, float: f64) -> bool {
        Self::parse(ryu::Buffer::new().format(float).as_bytes(), b'.').is_some_and(|printed| {
            Self { exponent: printed.exponent - self.exponent, ..printed }.scaled(0) == Some(self.digits)
        })
    }
}

/// The float that is nearest to `text`.
pub fn float(text: &[u8], decimal_mark: u8) -> Option<f64> {
    let text = str::from_utf8(text).ok()?;
    match decimal_mark {
        b'.' => text.parse().ok(),
        // There a point marks thousands.
        _ if text.contains('.') => None,
        mark => text.replace(char::from(mark), ".").parse().ok(),
    }
}

fn split_sign(text: &[u8]) -> (Option<u8>, &[u8]) {
    match text {
        [sign @ (b'-' | b'+'), rest @ ..] => (Some(*sign), rest),
        _ => (None, text),
    }
}

/// Whether `text` spells a float that is no number.
pub fn is_nonfinite(text: &[u8]) -> bool {
    [&b"nan"[..], b"inf", b"infinity"].iter().any(|word| split_sign(text).1.eq_ignore_ascii_case(word))
}
