//! Taking JSON apart one level at a time, into parts that stay as they are written.
//!
//! serde_json refuses the `NaN` and `Infinity` that Python writes, and does not say where a key lies.

use super::cell::{below, each};

/// On failure, what is wrong with the text.
type Checked<T = ()> = Result<T, &'static str>;

/// Checks the syntax of all that it passes. The end of a line stops it, and the padding lets it read whole words.
pub struct Splitter<'a> {
    text: &'a str,
    at: usize,
    /// The brackets that are still to close the value at hand.
    closers: Vec<u8>,
}

impl<'a> Splitter<'a> {
    /// `text` is a block with its padding.
    pub fn new(text: &'a str) -> Self {
        Self { text, at: 0, closers: Vec::new() }
    }

    /// Shows `visit` the members of `part`, an object or an array in the text: each key in its quotes, and its value.
    /// An array's keys are empty.
    #[inline]
    pub fn members(&mut self, part: &'a str, mut visit: impl FnMut(&'a str, &'a str)) -> Checked {
        let (start, closer) = (offset(self.text, part), closer(part.as_bytes()[0]));
        self.at = start + 1;
        let mut has_more = !self.take(closer);
        while has_more {
            let key = self.key(closer)?;
            visit(key, self.value()?);
            has_more = self.goes_on(closer)?;
        }
        (self.at == start + part.len()).then_some(()).ok_or("something follows its end")
    }

    #[inline(always)]
    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    /// Passes over spaces, and gives the byte after them.
    #[inline(always)]
    fn peek(&mut self) -> u8 {
        while matches!(self.rest()[0], b' ' | b'\t') {
            self.at += 1;
        }
        self.rest()[0]
    }

    #[inline(always)]
    fn take(&mut self, byte: u8) -> bool {
        self.peek() == byte && self.take_any(&[byte])
    }

    /// Unlike [`Self::take`], this allows no spaces.
    #[inline(always)]
    fn take_any(&mut self, bytes: &[u8]) -> bool {
        let is_next = bytes.iter().any(|byte| *byte == self.rest()[0]);
        self.at += usize::from(is_next);
        is_next
    }

    /// Whether another member follows the one just read.
    #[inline(always)]
    fn goes_on(&mut self, closer: u8) -> Checked<bool> {
        if self.take(b',') {
            return Ok(true);
        }
        self.take(closer).then_some(false).ok_or("a comma or a closing bracket is missing")
    }

    #[inline(always)]
    fn key(&mut self, closer: u8) -> Checked<&'a str> {
        match self.peek() {
            _ if closer == b']' => Ok(""),
            b'"' => {
                let start = self.at;
                self.string()?;
                let key = &self.text[start..self.at];
                self.take(b':').then_some(key).ok_or("a key has no colon after it")
            }
            _ => Err("a key in double quotes is missing"),
        }
    }

    #[inline(always)]
    fn value(&mut self) -> Checked<&'a str> {
        let (first, start) = (self.peek(), self.at);
        if matches!(first, b'{' | b'[') { self.nested() } else { self.scalar() }?;
        Ok(&self.text[start..self.at])
    }

    /// Without recursion, so that no depth overflows the stack.
    fn nested(&mut self) -> Checked {
        self.closers.clear();
        loop {
            let first = self.peek();
            let mut has_more = false;
            if self.take_any(b"{[") {
                has_more = !self.take(closer(first));
                self.closers.extend(has_more.then_some(closer(first)));
            } else {
                self.scalar()?;
            }
            loop {
                let Some(&closer) = self.closers.last() else { return Ok(()) };
                if has_more || self.goes_on(closer)? {
                    self.key(closer)?;
                    break;
                }
                self.closers.pop();
            }
        }
    }

    #[inline(always)]
    fn scalar(&mut self) -> Checked {
        if self.rest()[0] == b'"' {
            return self.string();
        }
        let is_negative = self.take_any(b"-");
        if self.rest()[0].is_ascii_digit() {
            return self.number().ok_or("a number is malformed");
        }
        let is_next = |word: &str| self.rest().starts_with(word.as_bytes());
        let word = ["null", "true", "false"].into_iter().find(|word| !is_negative && is_next(word));
        let word = word.or_else(|| ["NaN", "Infinity"].into_iter().find(|word| is_next(word)));
        self.at += word.ok_or("a value is missing")?.len();
        Ok(())
    }

    #[inline(always)]
    fn number(&mut self) -> Option<()> {
        let first = self.rest()[0];
        self.digits().filter(|&count| count == 1 || first != b'0')?;
        if self.take_any(b".") {
            self.digits()?;
        }
        if self.take_any(b"eE") {
            self.take_any(b"+-");
            self.digits()?;
        }
        Some(())
    }

    /// Passes over digits, and counts them if there are any.
    #[inline(always)]
    fn digits(&mut self) -> Option<usize> {
        let start = self.at;
        self.skip_until(|word| !below(word ^ each(b'0'), 10) & each(0x80));
        Some(self.at - start).filter(|&count| count > 0)
    }

    #[inline(always)]
    fn string(&mut self) -> Checked {
        self.at += 1;
        loop {
            self.skip_until(|word| below(word ^ each(b'"'), 1) | below(word ^ each(b'\\'), 1) | below(word, b' '));
            self.at += match self.rest() {
                [b'"', ..] => break,
                [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
                [b'\\', b'u', code @ ..] if code[..4].iter().all(u8::is_ascii_hexdigit) => 6,
                [b'\\', ..] => return Err("a string has an unknown escape"),
                _ => return Err("a string is not closed, or has a control character"),
            };
        }
        self.at += 1;
        Ok(())
    }

    /// Goes to the first byte in which `stops`, given eight at a time, sets a bit.
    #[inline(always)]
    fn skip_until(&mut self, stops: impl Fn(u64) -> u64) {
        loop {
            match stops(u64::from_le_bytes(*self.rest().first_chunk().expect("the text has its padding"))) {
                0 => self.at += 8,
                found => return self.at += found.trailing_zeros() as usize / 8,
            }
        }
    }
}

/// Where `part` starts in `text`.
#[inline(always)]
pub fn offset(text: &str, part: &str) -> usize {
    part.as_ptr().addr() - text.as_ptr().addr()
}

fn closer(opener: u8) -> u8 {
    if opener == b'{' { b'}' } else { b']' }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;
    use serde::de::IgnoredAny;

    use super::*;
    use crate::text::cell::PADDING;

    #[test]
    fn every_short_run_of_tokens_is_judged_as_serde_json_judges_it() {
        let tokens = ["", "[", "]", "{\"\":", "}", ",", "\"", "\\", "0", "12345678", "-", ".", "e", " null"];
        for parts in std::iter::repeat_n(tokens, 4).multi_cartesian_product() {
            let array = format!("[{}]", parts.concat());
            let text = format!("{array}\n{}", "\0".repeat(PADDING));
            let is_sound = Splitter::new(&text).members(&text[..array.len()], |_, _| {}).is_ok();
            assert_eq!(is_sound, serde_json::from_str::<IgnoredAny>(&array).is_ok(), "{array}");
        }
    }
}
