//! What the engines' functions do to an answer, by their names.

use layoutbench_spec::tokens_as;
use sqlparser::ast::{Expr, Function, FunctionArg, FunctionArgExpr, FunctionArgumentClause, FunctionArguments, Value};
use sqlparser::tokenizer::Token;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Clock,
    Calendar,
    /// It can give another value at every call, or on every engine.
    Random,
    Approximate,
    /// The aggregate of any one row.
    Picks,
    /// The same among the rows with the least or greatest second argument.
    PicksBy,
    /// Aggregates into a list, or into a text.
    Collects,
    Joins,
    /// A list function whose result is in no order.
    Shuffles,
    /// One whose result does not depend on the order of the items.
    IgnoresOrder,
    /// One that joins the items into a text.
    JoinsItems,
    RowNumber,
    /// A window function that goes by a row's place, also among ties.
    Positional,
    Sums(Sum),
    /// An aggregate that adds no digits, or a window function that treats tied rows alike.
    Counts,
    /// A function that adds no digits.
    Passes,
    Other,
}

/// The aggregates that add up their terms, by the size of their error.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sum {
    Total,
    Mean,
    /// And weighted means. Both are floats whatever their terms.
    Deviation,
    Variance,
    Covariance,
    Other,
}

/// The clocks that are called like a column.
const WITHOUT_BRACKETS: [&str; 7] =
    ["current_date", "current_time", "current_timestamp", "current_datetime", "localtime", "localtimestamp", "sysdate"];

/// In lower case and without underscores, in which ClickHouse's names differ from the others'.
const KINDS: [(Kind, &str); 21] = [
    (Kind::Calendar, "today yesterday currentdate curdate"),
    (
        Kind::Clock,
        "now now64 currenttime currenttimestamp currentdatetime localtime localtimestamp getdate \
         sysdate utctimestamp getcurrenttime getcurrenttimestamp transactiontimestamp currentlocaltimestamp",
    ),
    (
        Kind::Random,
        "random rand randn rand32 rand64 randcanonical randuniform randnormal uuid uuidv4 uuidv7 genrandomuuid \
         generateuuidv4 generateuuidv7 monotonicallyincreasingid sparkpartitionid inputfilename rownumberinallblocks version",
    ),
    (
        Kind::Approximate,
        "percentileapprox appxmedian ndv uniq uniqcombined uniqcombined64 uniqhll12 uniqtheta topk topkweighted \
         reservoirquantile histogramnumeric numerichistogram hllsketchagg grouparraysample mode",
    ),
    (Kind::Picks, "anyvalue arbitrary anylast anyheavy first last"),
    (Kind::PicksBy, "argmin argmax argminnull argmaxnull minby maxby"),
    (Kind::Collects, "arrayagg list collectlist collectset setagg grouparray groupuniqarray"),
    (Kind::Joins, "stringagg listagg groupconcat jsongrouparray jsongroupobject jsonarrayagg"),
    (
        Kind::Shuffles,
        "shuffle arrayshuffle arraydistinct listdistinct arrayunion arrayintersect listintersect arrayexcept mapkeys \
         mapvalues mapentries",
    ),
    (
        Kind::IgnoresOrder,
        "arraysort listsort sortarray arrayreversesort listreversesort cardinality size len length arraylength \
         arraycontains listcontains contains arrayhas has arraymin arraymax listmin listmax",
    ),
    (Kind::JoinsItems, "arraytostring arrayjoin arraystringconcat concatws"),
    (Kind::RowNumber, "rownumber"),
    (Kind::Positional, "ntile lag lead laginframe leadinframe firstvalue lastvalue nthvalue"),
    (Kind::Sums(Sum::Total), "sum fsum kahansum sumkahan"),
    (Kind::Sums(Sum::Mean), "avg mean favg"),
    (Kind::Sums(Sum::Deviation), "std stddev stddevpop stddevsamp weightedavg wavg avgweighted"),
    (Kind::Sums(Sum::Variance), "var variance varpop varsamp variancepop variancesamp"),
    (Kind::Sums(Sum::Covariance), "covar covarpop covarsamp"),
    (
        Kind::Sums(Sum::Other),
        "corr skewness kurtosis kurtosispop skewpop skewsamp kurtpop kurtsamp product geomean geometricmean regrslope \
         regrintercept regrr2 regravgx regravgy regrsxx regrsxy regrsyy",
    ),
    (Kind::Counts, "count countif min max booland boolor uniqexact rank denserank"),
    (Kind::Passes, "abs coalesce ifnull nvl nullif if greatest least grouping namedstruct struct row makearray array"),
];

/// The name as it was written, without its schema.
pub fn name(function: &Function) -> &str {
    function.name.0.last().and_then(|part| part.as_ident()).map_or("", |name| &name.value)
}

pub fn kind(function: &Function, dialect: &str) -> Kind {
    let (mut name, is_clickhouse) = (name(function), dialect == "clickhouse");
    // ClickHouse's combinators, as in `sumOrNullIf`.
    for suffix in ["If", "OrNull", "OrDefault", "Distinct"] {
        let is_combined = |stem: &&str| !["", "array", "null", "multi"].contains(stem);
        name = name.strip_suffix(suffix).filter(is_combined).unwrap_or(name);
    }
    let name = name.to_lowercase().replace('_', "");
    let is_quantile = name.starts_with("quantile") || name.starts_with("median");
    match name.as_str() {
        _ if name.starts_with("approx") => Kind::Approximate,
        _ if is_clickhouse && is_quantile && !name.contains("exact") => Kind::Approximate,
        "array" if matches!(&function.args, FunctionArguments::Subquery(rows) if rows.order_by.is_none()) => {
            Kind::Shuffles
        }
        "any" if is_clickhouse => Kind::Picks,
        "unixtimestamp" if arguments(function).is_empty() => Kind::Clock,
        "firstvalue" | "lastvalue" | "nthvalue" if function.over.is_none() => Kind::Picks,
        name => listed_kind(name),
    }
}

fn listed_kind(name: &str) -> Kind {
    KINDS.iter().find(|(_, names)| names.split(' ').any(|it| it == name)).map_or(Kind::Other, |it| it.0)
}

/// Whether `sql` asks for the present time or date. It may be in any system's syntax, so only its tokens are read.
pub fn goes_by_clock(sql: &str) -> bool {
    let mut tokens = tokens_as("", sql).or_else(|_| tokens_as("spark", sql)).unwrap_or_default();
    tokens.retain(|token| !matches!(token, Token::Whitespace(_)));
    let is_clock = |at: usize| {
        let Token::Word(word) = &tokens[at] else { return false };
        let (written, rest) = (word.value.to_lowercase(), &tokens[at + 1..]);
        let is_call = rest.first() == Some(&Token::LParen) || WITHOUT_BRACKETS.contains(&written.as_str());
        match written.replace('_', "").as_str() {
            _ if word.quote_style.is_some() || !is_call => false,
            "unixtimestamp" => rest.get(1) == Some(&Token::RParen),
            name => matches!(listed_kind(name), Kind::Clock | Kind::Calendar),
        }
    };
    (0..tokens.len()).any(is_clock)
}

pub fn arguments(function: &Function) -> Vec<&Expr> {
    let FunctionArguments::List(list) = &function.args else { return Vec::new() };
    let values = list.args.iter().map(|argument| match argument {
        FunctionArg::Unnamed(value)
        | FunctionArg::Named { arg: value, .. }
        | FunctionArg::ExprNamed { arg: value, .. } => value,
    });
    values.filter_map(|value| if let FunctionArgExpr::Expr(expr) = value { Some(expr) } else { None }).collect()
}

fn clauses(function: &Function) -> &[FunctionArgumentClause] {
    if let FunctionArguments::List(list) = &function.args { &list.clauses } else { &[] }
}

/// The keys of an aggregate's `ORDER BY` or `WITHIN GROUP`.
pub fn sort_keys(function: &Function) -> Vec<&Expr> {
    let own = clauses(function).iter().flat_map(|clause| match clause {
        FunctionArgumentClause::OrderBy(keys) => &keys[..],
        _ => &[],
    });
    own.chain(&function.within_group).map(|key| &key.expr).collect()
}

/// Whether an aggregate keeps only some of its items, as `groupArray(3)(a)` does.
pub fn is_limited(function: &Function) -> bool {
    function.parameters != FunctionArguments::None
        || clauses(function).iter().any(|clause| matches!(clause, FunctionArgumentClause::Limit(_)))
}

/// What a function puts between items, if splitting its result by that gives the same pieces in any order of them.
pub fn separator(function: &Function, dialect: &str) -> Option<String> {
    let position = usize::from(!name(function).eq_ignore_ascii_case("concat_ws"));
    let text = match (&arguments(function)[..], dialect) {
        ([_], "duckdb") if !name(function).to_lowercase().starts_with("json") => ",",
        (pair @ [_, _], _) => match pair[position] {
            Expr::Value(value) if let Value::SingleQuotedString(text) = &value.value => text,
            _ => return None,
        },
        _ => return None,
    };
    let overlaps_itself = (1..text.len()).any(|length| text.as_bytes().ends_with(&text.as_bytes()[..length]));
    (!text.is_empty() && !overlaps_itself && !text.contains(['\\', '\''])).then(|| text.to_owned())
}
