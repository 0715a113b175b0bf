//! One statement of a log: its shape, and its text without comments.

use itertools::Itertools;
use layoutbench_spec::require_read_only;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::lexer::{Kind, Lexed, Syntax, Token, lex};
use crate::skip::Skip;

const READ_STARTS: [&str; 6] = ["select", "with", "from", "table", "pivot", "unpivot"];
/// A statement that starts as a read does not write without one of these.
const WRITING_WORDS: [&str; 7] = ["insert", "into", "update", "delete", "merge", "create", ";"];
/// Something must follow these.
const LEADING_WORDS: [&str; 18] = [
    "select", "from", "join", "on", "where", "and", "or", "not", "in", "between", "like", "by", "having", "as", "when",
    "then", "else", "union",
];
/// What a list of values holds beside literals.
const LIST_WORDS: [&str; 10] = [",", "(", ")", "-", "+", "null", "date", "time", "timestamp", "decimal"];
/// As names, these need their quotes.
const RESERVED: [&str; 18] = [
    "all", "case", "column", "default", "distinct", "end", "false", "group", "interval", "is", "limit", "null",
    "order", "table", "to", "true", "user", "values",
];
/// Table functions that read files or other servers. Their arguments often hold credentials.
const OUTSIDE_SOURCES: [&str; 16] = [
    "s3",
    "s3cluster",
    "gcs",
    "azureblobstorage",
    "hdfs",
    "url",
    "file",
    "remote",
    "remotesecure",
    "cluster",
    "mysql",
    "postgresql",
    "mongodb",
    "jdbc",
    "odbc",
    "external_query",
];

pub struct Statement<'a> {
    tokens: Vec<Token<'a>>,
    syntax: Syntax,
    is_closed: bool,
}

impl<'a> Statement<'a> {
    /// Fails for what does not start as a read does.
    pub fn new(sql: &'a str, mut syntax: Syntax) -> Result<Self, Skip> {
        let mut lexed = lex(sql, syntax);
        // A file that does not tell its system can be from one that writes `'it\'s'`.
        if !syntax.backslashes && !lexed.is_closed && sql.contains("\\'") {
            syntax.backslashes = true;
            lexed = lex(sql, syntax);
        }
        let Lexed { mut tokens, is_closed } = lexed;
        while tokens.pop_if(|last| last.text == ";").is_some() {}
        if let [.., before, keyword, name] = &tokens[..]
            && syntax.format_clause
            && keyword.is(&["format"])
            && name.kind == Kind::Word
            && !expects_more(before)
        {
            tokens.truncate(tokens.len() - 2);
        }
        match tokens.iter().find(|token| token.text != "(") {
            None => Err(Skip::NoText),
            Some(first) if first.is(&READ_STARTS) => Ok(Self { tokens, syntax, is_closed }),
            Some(_) => Err(Skip::NotARead),
        }
    }

    pub fn bytes(&self) -> usize {
        self.tokens.iter().map(|token| token.text.len() + 1).sum()
    }

    /// The same for all statements of one shape.
    pub fn shape_id(&self) -> u64 {
        xxh3_64_with_seed(self.shape().as_bytes(), self.is_closed.into())
    }

    /// In lower case and evenly spaced, with `?` for each literal and for each list of them.
    pub fn shape(&self) -> String {
        let (mut shape, mut rest, mut previous) = (String::with_capacity(256), &self.tokens[..], None);
        while let [token, after @ ..] = rest {
            rest = after;
            let is_sign = token.is(&["-", "+"]) && after.first().is_some_and(|next| next.kind == Kind::Number);
            if is_sign && previous.is_some_and(expects_more) {
                continue;
            }
            if previous.is_some_and(|previous| takes_space(previous, token)) {
                shape.push(' ');
            }
            match token.kind {
                _ if is_literal(token) => shape.push('?'),
                // A placeholder is no literal, and must not share a shape with one.
                Kind::Symbol if token.text == "?" => shape.push_str("$?"),
                Kind::QuotedName => push_lower_case(&mut shape, &token.text[1..token.text.len() - 1]),
                _ => push_lower_case(&mut shape, token.text),
            }
            previous = Some(token);
            if token.is(&["in"])
                && let Some(length) = list_of_literals(rest)
            {
                shape.push_str(" (?)");
                (previous, rest) = (rest.get(length - 1), &rest[length..]);
            }
        }
        shape
    }

    /// Without comments, and with the quotes of standard SQL.
    pub fn text(&self) -> String {
        let mut text = String::new();
        for token in &self.tokens {
            if token.is_spaced && !text.is_empty() {
                text.push(' ');
            }
            match token.kind {
                Kind::String if self.syntax.backslashes => push_standard_string(&mut text, token.text, self.syntax),
                Kind::QuotedName if self.syntax.upper_case_names && needs_no_quotes(token) => {
                    if text.ends_with(|last: char| last.is_alphanumeric() || last == '_') {
                        text.push(' ');
                    }
                    text.push_str(token.text.trim_matches('"'));
                }
                _ => text.push_str(token.text),
            }
        }
        text
    }

    /// Why it cannot be run, whatever the dataset.
    pub fn flaw(&self) -> Option<Skip> {
        let has = |words: &[&str]| self.tokens.iter().any(|token| token.is(words));
        if has(&WRITING_WORDS) && require_read_only(&self.text()).is_err() {
            Some(Skip::NotARead)
        } else if self.is_truncated() {
            Some(Skip::Truncated)
        } else if has(&[";"]) {
            Some(Skip::SeveralStatements)
        } else if self.tokens.iter().tuple_windows().any(is_placeholder) {
            Some(Skip::Placeholders)
        } else {
            self.tokens.iter().tuple_windows().any(is_outside_source).then_some(Skip::MissingTable)
        }
    }

    fn is_truncated(&self) -> bool {
        let count = |text| self.tokens.iter().filter(|token| token.text == text).count();
        let has_ellipsis =
            self.tokens.iter().any(|it| it.text == "…" || (it.kind == Kind::Number && it.text.ends_with("..")))
                || self.tokens.iter().tuple_windows().any(|(a, b, c)| [a.text, b.text, c.text] == ["."; 3]);
        let ends_early = self.tokens.last().is_some_and(|last| expects_more(last) && last.text != "*");
        !self.is_closed || has_ellipsis || ends_early || count("(") > count(")")
    }
}

fn is_literal(token: &Token) -> bool {
    matches!(token.kind, Kind::String | Kind::Number) || token.is(&["true", "false"])
}

fn expects_more(token: &Token) -> bool {
    token.is(&LEADING_WORDS) || (token.kind == Kind::Symbol && !token.is(&[")", "]", "}", "?"]))
}

fn takes_space(previous: &Token, token: &Token) -> bool {
    let is_call = token.text == "(" && previous.kind == Kind::Word && !previous.is(&LEADING_WORDS);
    !is_call && !matches!(previous.text, "(" | ".") && !matches!(token.text, ")" | "," | ".")
}

/// The number of tokens up to the closing bracket, if `tokens` start with a list such as `(1, 2)`.
fn list_of_literals(tokens: &[Token]) -> Option<usize> {
    let mut depth = 0;
    for (index, token) in tokens.iter().enumerate() {
        match token.text {
            "(" => depth += 1,
            ")" if depth == 1 => return Some(index + 1),
            _ if depth == 0 => return None,
            ")" => depth -= 1,
            _ if is_literal(token) || token.is(&LIST_WORDS) => {}
            _ => return None,
        }
    }
    None
}

/// `?`, `$1`, `@day` or `:day`, in the place of a value.
fn is_placeholder((previous, token): (&Token, &Token)) -> bool {
    let is_numbered = token.text.strip_prefix('$').is_some_and(|number| number.parse::<u32>().is_ok());
    let is_operand = previous.is(&["=", "<", ">", "<=", ">=", "<>", "!=", "(", "between", "and", "like", "limit"]);
    token.text == "?" || is_numbered || (is_operand && token.is(&["@", ":"]))
}

fn is_outside_source((before, name, after): (&Token, &Token, &Token)) -> bool {
    let reads_files = || name.text.get(..5).is_some_and(|start| start.eq_ignore_ascii_case("read_"));
    after.text == "(" && before.is(&["from", "join", ","]) && (name.is(&OUTSIDE_SOURCES) || reads_files())
}

fn needs_no_quotes(name: &Token) -> bool {
    let bare = Token { text: name.text.trim_matches('"'), ..*name };
    bare.text.starts_with(|first: char| first.is_ascii_uppercase())
        && bare.text.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'))
        && !bare.is(&RESERVED)
        && !bare.is(&LEADING_WORDS)
}

fn push_lower_case(shape: &mut String, text: &str) {
    if text.is_ascii() {
        let start = shape.len();
        shape.push_str(text);
        shape[start..].make_ascii_lowercase();
    } else {
        shape.push_str(&text.to_lowercase());
    }
}

/// `"it's"` and `'it\'s'` become `'it''s'`. Other escapes stay, since engines differ on what a backslash means.
fn push_standard_string(text: &mut String, string: &str, syntax: Syntax) {
    let Some(quote) = string.chars().next().filter(|first| matches!(first, '\'' | '"')) else {
        return text.push_str(string);
    };
    let is_triple = syntax.triple_quotes && (string.starts_with("'''") || string.starts_with("\"\"\""));
    let width = if is_triple { 3 } else { 1 };
    let mut characters = string[width..string.len() - width].chars().peekable();
    text.push('\'');
    while let Some(mut character) = characters.next() {
        if character == '\\' {
            character = characters.next().unwrap_or(character);
            if !matches!(character, '\'' | '"') {
                text.push('\\');
            }
        } else if character == quote && !is_triple {
            characters.next_if_eq(&quote);
        }
        if character == '\'' {
            text.push('\'');
        }
        text.push(character);
    }
    text.push('\'');
}
