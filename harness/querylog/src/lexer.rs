//! A statement's tokens, by the rules of the system that logged it.
//!
//! It copies nothing and knows no keywords, since every statement of a log passes through it twice.

/// How a system writes quotes and comments.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Syntax {
    /// In a string, a backslash escapes the next character.
    pub backslashes: bool,
    /// `"…"` is a string, and not a name.
    pub double_quoted_strings: bool,
    pub triple_quotes: bool,
    /// `#` starts a comment anywhere. In every syntax it does at the start of a line, as `//` does.
    pub hash_comments: bool,
    pub slash_comments: bool,
    /// `"PAID"` is the same name as `paid`.
    pub upper_case_names: bool,
    /// A statement can end in `FORMAT Pretty`, which is for the client.
    pub format_clause: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Word,
    QuotedName,
    String,
    Number,
    Symbol,
}

#[derive(Debug, Clone, Copy)]
pub struct Token<'a> {
    pub kind: Kind,
    /// With its quotes.
    pub text: &'a str,
    /// White space or a comment comes before it.
    pub is_spaced: bool,
}

impl Token<'_> {
    pub fn is(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.text.eq_ignore_ascii_case(word))
    }
}

pub struct Lexed<'a> {
    /// Up to the quote or comment that is not closed, if there is one.
    pub tokens: Vec<Token<'a>>,
    pub is_closed: bool,
}

pub fn lex(sql: &str, syntax: Syntax) -> Lexed<'_> {
    let (mut tokens, mut at, mut is_spaced) = (Vec::<Token>::with_capacity(64), 0, false);
    while at < sql.len() {
        let (before, rest) = sql.split_at(at);
        let touching = tokens.last().filter(|_| !is_spaced);
        let Some((kind, length)) = next(before, rest, touching, syntax) else {
            return Lexed { tokens, is_closed: false };
        };
        tokens.extend(kind.map(|kind| Token { kind, text: &rest[..length], is_spaced }));
        (at, is_spaced) = (at + length, kind.is_none());
    }
    Lexed { tokens, is_closed: true }
}

/// The kind and length of what starts `rest`. White space and comments have no kind, and what is not closed no length.
fn next(before: &str, rest: &str, touching: Option<&Token>, syntax: Syntax) -> Option<(Option<Kind>, usize)> {
    let bytes = rest.as_bytes();
    let starts_line = || matches!(before.trim_end_matches([' ', '\t']).bytes().last(), None | Some(b'\n' | b'\r'));
    let line = || Some((None, rest.find(['\n', '\r']).unwrap_or(rest.len())));
    let follows_name = || touching.is_some_and(|it| matches!(it.kind, Kind::Word | Kind::QuotedName) || it.text == ")");
    let (kind, length) = match bytes {
        [b'-', b'-', ..] => return line(),
        [b'#', ..] if syntax.hash_comments || starts_line() || rest.starts_with("# ") => return line(),
        [b'/', b'/', ..] if syntax.slash_comments || starts_line() => return line(),
        [b'/', b'*', ..] => return Some((None, block_comment(rest)?)),
        [b'\'', b'\'', b'\'', ..] | [b'"', b'"', b'"', ..] if syntax.triple_quotes => {
            (Kind::String, rest[3..].find(&rest[..3])? + 6)
        }
        [b'\'', ..] => (Kind::String, quoted(bytes, syntax.backslashes)?),
        [b'"', ..] if syntax.double_quoted_strings => (Kind::String, quoted(bytes, syntax.backslashes)?),
        [b'"' | b'`', ..] => (Kind::QuotedName, quoted(bytes, false)?),
        [b'e' | b'E', b'\'', ..] => (Kind::String, 1 + quoted(&bytes[1..], true)?),
        [b'r' | b'R', b'\'' | b'"', ..] if syntax.double_quoted_strings => {
            (Kind::String, 1 + quoted(&bytes[1..], false)?)
        }
        [b'$', b'$', ..] => (Kind::String, rest[2..].find("$$")? + 4),
        [b'0'..=b'9', ..] if touching.is_none_or(|it| it.text != ".") => (Kind::Number, number(bytes)),
        [b'.', b'0'..=b'9', ..] if !follows_name() => (Kind::Number, number(bytes)),
        [b'<' | b'>' | b'!', b'=', ..] | [b'<' | b'-' | b'=', b'>', ..] | [b'|', b'|', ..] | [b':', b':', ..] => {
            (Kind::Symbol, 2)
        }
        _ => match rest.chars().next()? {
            first if first.is_whitespace() || first == '\u{feff}' => return Some((None, first.len_utf8())),
            first if is_in_word(first) => (Kind::Word, rest.find(|c| !is_in_word(c)).unwrap_or(rest.len())),
            first => (Kind::Symbol, first.len_utf8()),
        },
    };
    Some((Some(kind), length))
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '$')
}

fn number(text: &[u8]) -> usize {
    let goes_on = |pair: &&[u8]| match pair {
        [b'e' | b'E', b'+' | b'-'] | [_, b'.' | b'_'] => true,
        _ => pair[1].is_ascii_alphanumeric(),
    };
    1 + text.windows(2).take_while(goes_on).count()
}

/// A doubled quote stands for itself.
fn quoted(text: &[u8], has_escapes: bool) -> Option<usize> {
    let (quote, mut at) = (text[0], 1);
    loop {
        at += match *text.get(at)? {
            b'\\' if has_escapes => 2,
            byte if byte != quote => 1,
            _ if text.get(at + 1) == Some(&quote) => 2,
            _ => return Some(at + 1),
        };
    }
}

/// Comments nest if they can, since that reading leaves the least of them in the statement.
fn block_comment(text: &str) -> Option<usize> {
    let (mut at, mut depth) = (2, 1);
    while depth > 0 {
        (at, depth) = match text.as_bytes().get(at..at + 2) {
            Some(b"*/") => (at + 2, depth - 1),
            Some(b"/*") => (at + 2, depth + 1),
            Some(_) => (at + 1, depth),
            None => return Some(text[2..].find("*/")? + 4),
        };
    }
    Some(at)
}
