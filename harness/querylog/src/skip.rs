//! Why a statement of a log becomes no query.

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Skip {
    UnreadableRow,
    NoText,
    Failed,
    NotARead,
    OtherTables,
    MissingTable,
    Truncated,
    Placeholders,
    SeveralStatements,
    Refused,
}

impl Skip {
    pub fn reason(self) -> &'static str {
        match self {
            Self::UnreadableRow => "unreadable row",
            Self::NoText => "no text",
            Self::Failed => "failed or cancelled",
            Self::NotARead => "not a read",
            Self::OtherTables => "reads none of the dataset's tables",
            Self::MissingTable => "also reads a table that the dataset lacks",
            Self::Truncated => "truncated",
            Self::Placeholders => "placeholders without values",
            Self::SeveralStatements => "several statements in one text",
            Self::Refused => "too complex or ambiguous to run",
        }
    }

    /// Whether the statement reads the dataset's tables all the same.
    pub fn is_unusable_read(self) -> bool {
        !matches!(self, Self::UnreadableRow | Self::NoText | Self::Failed | Self::NotARead | Self::OtherTables)
    }
}
