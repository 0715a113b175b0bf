//! Where the rows and cells of CSV text lie.
//!
//! The `csv` crate looks at every byte. This looks only at delimiters, quotes and line ends.

use super::blocks::{Flaw, last_line_end};
use super::cell::{PADDING, Span};
use super::marks::Marks;

#[derive(Debug, Clone, Copy)]
pub struct Dialect {
    pub delimiter: u8,
    pub has_quotes: bool,
    /// Spaces after a delimiter are not part of the cell.
    pub is_padded: bool,
}

impl Dialect {
    /// Whether the quote at this position starts a cell. Others, as in `5" nails`, are text.
    #[inline]
    fn opens_cell(&self, text: &[u8], quote: usize) -> bool {
        let before = text[..quote].iter().rev().find(|byte| !self.is_padded || **byte != b' ');
        self.has_quotes && before.is_none_or(|&byte| byte == self.delimiter || byte == b'\n' || byte == b'\r')
    }

    /// The end of the last whole row of `text`, which starts at a row and has its padding.
    pub fn last_row_end(&self, text: &[u8]) -> Option<usize> {
        let content = &text[..text.len() - PADDING];
        if !self.has_quotes || memchr::memchr(b'"', content).is_none() {
            return last_line_end(content);
        }
        let (mut marks, mut end, mut is_inside, mut after_close) = (Marks::new(text, b'"'), None, false, 0);
        while let Some(at) = marks.next(text) {
            match text[at] {
                b'"' if is_inside => (is_inside, after_close) = (false, at + 1),
                b'"' => is_inside = at == after_close || self.opens_cell(text, at),
                b'\r' if at + 1 == content.len() => {}
                _ if !is_inside => end = Some(at + 1),
                _ => {}
            }
        }
        end
    }
}

/// Reads the rows of a text that ends with a line end and its padding. Doubled quotes are undoubled in place.
pub struct Tokenizer<'a> {
    pub text: &'a mut [u8],
    dialect: Dialect,
    marks: Marks,
    /// Where the next row starts.
    pub position: usize,
    pub blank_lines: u64,
}

impl<'a> Tokenizer<'a> {
    pub fn new(text: &'a mut [u8], dialect: Dialect) -> Self {
        Self { marks: Marks::new(text, dialect.delimiter), text, dialect, position: 0, blank_lines: 0 }
    }

    /// Appends the cells of the next row that is not blank, and says how many they are: none at the end.
    #[inline(always)]
    pub fn next_row(&mut self, spans: &mut Vec<Span>) -> Result<usize, Flaw> {
        // Locals, which unlike fields can stay in registers.
        let (first, delimiter, mut marks, mut start) = (spans.len(), self.dialect.delimiter, self.marks, self.position);
        let cut =
            |start: &mut usize, at: usize| Span { start: std::mem::replace(start, at + 1) as u32, end: at as u32 };
        while let Some(at) = marks.next_other(self.text, spans, |at| cut(&mut start, at)) {
            if self.text[at] != b'"' {
                let span = cut(&mut start, at);
                if spans.len() > first || self.text[span.start as usize..at].iter().any(|&byte| byte != b' ') {
                    spans.push(span);
                    break;
                }
                self.blank_lines += u64::from(at == 0 || self.text[at - 1..=at] != *b"\r\n");
            } else if self.dialect.opens_cell(self.text, at) {
                self.marks = marks;
                let (span, end) = self.quoted(at)?;
                (marks, start) = (self.marks, end + 1);
                spans.push(span);
                if self.text[end] != delimiter {
                    break;
                }
            }
        }
        (self.marks, self.position) = (marks, start);
        if self.dialect.is_padded {
            spans[first..].iter_mut().skip(1).for_each(|span| self.skip_padding(span));
        }
        Ok(spans.len() - first)
    }

    /// The cell whose opening quote is at `open`, and the position of the mark that ends it.
    fn quoted(&mut self, open: usize) -> Result<(Span, usize), Flaw> {
        let flaw = |what: &str| Flaw::new(open, format!("{what}; if quotes are plain text here, set `quotes: false`"));
        let mut has_doubles = false;
        loop {
            let close = self.marks.next(self.text).ok_or_else(|| flaw("a quote is never closed"))?;
            if self.text[close] != b'"' {
                continue;
            }
            let next = self.marks.next(self.text).expect("the text ends with a line end");
            if self.text[next] == b'"' && next == close + 1 {
                has_doubles = true;
            } else if self.text[next] != b'"' && self.text[close + 1..next].iter().all(|&byte| byte == b' ') {
                let end = if has_doubles { open + 1 + undouble(&mut self.text[open + 1..close]) } else { close };
                return Ok((Span { start: open as u32 + 1, end: end as u32 }, next));
            } else {
                return Err(flaw("a quoted value goes on after its closing quote, or a quote in it is not doubled"));
            }
        }
    }

    fn skip_padding(&self, span: &mut Span) {
        if self.text[span.start as usize - 1] != b'"' {
            let cell = &self.text[span.start as usize..span.end as usize];
            span.start += cell.iter().take_while(|&&byte| byte == b' ').count() as u32;
        }
    }
}

/// Returns the new length. The rest becomes spaces, so that lines can still be counted.
fn undouble(cell: &mut [u8]) -> usize {
    let (mut read, mut written) = (0, 0);
    while read < cell.len() {
        // Up to and with the first quote of a pair.
        let end = memchr::memchr(b'"', &cell[read..]).map_or(cell.len(), |at| read + at + 1);
        cell.copy_within(read..end, written);
        (read, written) = (end + 1, written + end - read);
    }
    cell[written..].fill(b' ');
    written
}
