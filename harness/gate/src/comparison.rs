//! The result of a comparison, which is also the content of its JSON file.

use layoutbench_document::plain;
use layoutbench_results::Config;
use layoutbench_results::change::{Change, Decision, Rules};
use layoutbench_spec::ResultVersion;
use serde::{Serialize, Serializer};

use crate::History;

/// The version of the JSON file.
const FORMAT_VERSION: ResultVersion = ResultVersion::new(1);

#[derive(Debug, Serialize)]
pub struct Comparison {
    #[serde(flatten)]
    pub version: ResultVersion,
    pub verdict: Conclusion,
    pub workload: String,
    /// The two sides, as the user named them.
    pub base: String,
    pub candidate: String,
    pub rules: Rules,
    /// What differs between the sides, and what was left out.
    #[serde(serialize_with = "sentences")]
    pub notes: Vec<String>,
    /// For an undecided gate: about how long a budget would decide it.
    pub budget_needed_seconds: Option<f64>,
    pub suites: Vec<Suite>,
    pub history: Option<History>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Conclusion {
    Pass,
    Fail,
    /// No regression was shown, and none was ruled out.
    Undecided,
}

/// The queries of one base and one candidate configuration.
#[derive(Debug, Serialize)]
pub struct Suite {
    pub base: Config,
    pub candidate: Config,
    /// The geometric mean of the queries whose times were compared.
    pub overall: Row,
    pub queries: Vec<Row>,
}

#[derive(Debug, Default, Serialize)]
pub struct Row {
    /// `None` for the suite as a whole.
    pub query: Option<String>,
    pub verdict: Verdict,
    /// A slowdown was neither shown nor ruled out, so the comparison cannot pass.
    pub open: bool,
    /// The decision on the times alone.
    pub latency: Option<Decision>,
    pub change: Option<Change>,
    pub base: Figures,
    pub candidate: Figures,
    /// The evidence for the verdict, or what a decision would take.
    #[serde(serialize_with = "sentence")]
    pub reason: Option<String>,
    /// Of a regressed query: from the base's plan to the candidate's, and empty when they are the same.
    pub plan_diff: Option<String>,
    pub answer_diff: Option<String>,
}

/// From the gravest to the best.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    WrongAnswer,
    NewFailure,
    LostPruning,
    /// Its mean time has grown, though its usual time has not.
    Stalls,
    /// In a query's first execution, or in registering the tables.
    SlowerStart,
    MoreMemory,
    Slower,
    Undecided,
    #[default]
    NotCompared,
    Faster,
    Unchanged,
}

/// What is typical of one side. A figure that was not measured, or does not compare, is `None`.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Figures {
    pub seconds: Option<f64>,
    pub files_read: Option<f64>,
    pub bytes_read: Option<f64>,
}

impl Comparison {
    pub(crate) fn new(workload: &str, [base, candidate]: [&str; 2], rules: Rules, suites: Vec<Suite>) -> Self {
        let rows = || suites.iter().flat_map(Suite::rows);
        let verdict = if rows().any(|row| row.verdict.is_regression()) {
            Conclusion::Fail
        } else if rows().any(|row| row.open) || rows().all(|row| row.change.is_none()) {
            Conclusion::Undecided
        } else {
            Conclusion::Pass
        };
        Self {
            version: FORMAT_VERSION,
            verdict,
            workload: workload.to_owned(),
            base: base.to_owned(),
            candidate: candidate.to_owned(),
            rules,
            notes: Vec::new(),
            budget_needed_seconds: None,
            suites,
            history: None,
        }
    }

    pub(crate) fn rows(&self) -> impl Iterator<Item = (&Suite, &Row)> + Clone {
        self.suites.iter().flat_map(|suite| suite.rows().map(move |row| (suite, row)))
    }
}

impl Suite {
    /// The whole suite, then each query.
    pub(crate) fn rows(&self) -> impl Iterator<Item = &Row> + Clone {
        std::iter::once(&self.overall).chain(&self.queries)
    }
}

impl Verdict {
    pub fn is_regression(self) -> bool {
        self <= Self::Slower
    }

    pub fn words(self) -> &'static str {
        match self {
            Self::WrongAnswer => "wrong answer",
            Self::NewFailure => "new failure",
            Self::LostPruning => "lost pruning",
            Self::Stalls => "stalls",
            Self::SlowerStart => "slower start",
            Self::MoreMemory => "more memory",
            Self::Slower => "slower",
            Self::Undecided => "undecided",
            Self::NotCompared => "not compared",
            Self::Faster => "faster",
            Self::Unchanged => "unchanged",
        }
    }
}

impl From<Decision> for Verdict {
    fn from(decision: Decision) -> Self {
        match decision {
            Decision::Slower => Self::Slower,
            Decision::Faster => Self::Faster,
            Decision::Unchanged => Self::Unchanged,
            Decision::Undecided => Self::Undecided,
        }
    }
}

fn sentence<S: Serializer>(sentence: &Option<String>, output: S) -> Result<S::Ok, S::Error> {
    sentence.as_deref().map(plain).serialize(output)
}

fn sentences<S: Serializer>(sentences: &[String], output: S) -> Result<S::Ok, S::Error> {
    output.collect_seq(sentences.iter().map(|sentence| plain(sentence)))
}
