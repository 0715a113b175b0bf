//! The workload as shapes, each with some of its statements. A `.sql` file's query is a shape of one statement.

use arrow::datatypes::Schema;
use itertools::Itertools;
use layoutbench_answers::goes_by_clock;
use layoutbench_runner::Plan;
use layoutbench_spec::{BACKTICK_DIALECTS, Query};
use layoutbench_standin::stand_in;

/// So many statements are searched on paper, in all and of one shape at least.
const ON_PAPER: (f64, usize) = (800.0, 8);
/// What a stand-in adds to the name of its statement.
pub const AS_A_SCAN: &str = " as a scan";

pub struct Mix {
    pub shapes: Vec<Shape>,
    /// Those that are predicted or run.
    pub statements: Vec<Statement>,
    /// What the search predicts, what the races run, and what the confirmation runs.
    pub on_paper: Vec<Task>,
    pub racing: Vec<Task>,
    pub confirming: Vec<Task>,
}

pub struct Shape {
    /// With the shape's name, and the weight of all its statements.
    pub query: Query,
    pub is_logged: bool,
    /// Its statements go by the clock, as in `current_date - 7`.
    pub is_relative: bool,
    /// The engine cannot run it, so scans stand in for its statements.
    pub has_stand_in: bool,
    /// The share of its statements that failed, that no scan can stand in for, or that are left out.
    pub missing: f64,
    /// On the baseline.
    pub seconds: Option<f64>,
    /// A random sample. The search sees the first half, and the confirmation runs the second.
    spread: Vec<Query>,
}

pub struct Statement {
    pub query: Query,
    /// Among the study's queries, once it has run on the baseline.
    pub position: Option<usize>,
}

/// A statement, and the weight that it stands for.
#[derive(Debug, Clone, Copy)]
pub struct Task {
    pub shape: usize,
    pub statement: usize,
    pub weight: f64,
}

#[derive(Clone, Copy)]
pub enum Half {
    Seen,
    Unseen,
}

impl Mix {
    /// Takes the queries out of the plan's suite, to be added as they are needed.
    pub fn new(plan: &mut Plan) -> Self {
        let Plan { suite, log_dialects, .. } = plan;
        let queries = std::mem::take(&mut suite.queries);
        let is_logged = |query: &Query| suite.spreads.contains_key(&query.template);
        let shape = |queries: &[Query]| {
            let first = &queries[0];
            let Some(spread) = suite.spreads.get(&first.template) else {
                return Shape::new(first.clone(), vec![first.clone()]);
            };
            // A shape's count, which its queries share.
            let weight = queries.iter().map(|query| query.weight).sum::<f64>().round().max(1.0);
            let query = Query { name: first.template.clone(), weight, ..first.clone() };
            let statement = |(sql, number): (&String, usize)| Query {
                name: format!("{}.{number}", query.name),
                sql: sql.clone(),
                dialects: log_dialects.get(sql).cloned().unwrap_or_default(),
                weight: 1.0,
                ..query.clone()
            };
            let spread = spread.iter().zip(1..).map(statement).collect();
            Shape { is_logged: true, ..Shape::new(query, spread) }
        };
        let shapes = queries.chunk_by(|a, b| is_logged(a) && a.template == b.template).map(shape).collect();
        Self { shapes, statements: Vec::new(), on_paper: Vec::new(), racing: Vec::new(), confirming: Vec::new() }
    }

    /// Up to `count` statements of a shape, which share its weight. Equal ones become one task.
    pub fn tasks(&mut self, shape: usize, half: Half, count: usize) -> Vec<Task> {
        let Shape { spread, query, missing, .. } = &self.shapes[shape];
        let own = match half {
            Half::Seen => &spread[..spread.len().div_ceil(2)],
            Half::Unseen => &spread[spread.len() / 2..],
        };
        let own = &own[..count.min(own.len())];
        let mut position_of = |query: &Query| {
            let is_same = |known: &Statement| known.query.sql == query.sql && known.query.template == query.template;
            self.statements.iter().position(is_same).unwrap_or_else(|| {
                self.statements.push(Statement { query: query.clone(), position: None });
                self.statements.len() - 1
            })
        };
        let each = query.weight * (1.0 - missing) / own.len() as f64;
        let counted = own.iter().map(&mut position_of).sorted().dedup_with_count();
        counted.map(|(times, statement)| Task { shape, statement, weight: each * times as f64 }).collect()
    }

    /// For each shape that runs, its share of the statements to take: half by its weight, and half by its time.
    fn shares(&self) -> Vec<(usize, f64)> {
        let running =
            self.shapes.iter().enumerate().filter_map(|(shape, it)| Some((shape, it.query.weight, it.seconds?)));
        let (weight, cost) =
            running.clone().fold((0.0, 0.0), |sum, (_, weight, time)| (sum.0 + weight, sum.1 + weight * time));
        running.map(|(shape, own, time)| (shape, (own / weight).midpoint(own * time / cost))).collect()
    }

    /// Of the statements that [`Self::choose`] takes, on the baseline.
    pub fn mean_seconds(&self) -> f64 {
        self.shares().into_iter().filter_map(|(shape, share)| Some(share * self.shapes[shape].seconds?)).sum()
    }

    /// About `total` statements of the shapes that run, and at least one of each.
    pub fn choose(&mut self, half: Half, total: f64) -> Vec<Task> {
        let count = |share: f64| ((total * share).round() as usize).max(1);
        self.shares().into_iter().flat_map(|(shape, share)| self.tasks(shape, half, count(share))).collect()
    }

    /// By their weights alone, so that every run searches on the same.
    pub fn choose_for_paper(&mut self) {
        let running =
            self.shapes.iter().map(Shape::measured_weight).enumerate().filter(|(_, it)| *it > 0.0).collect_vec();
        let weight: f64 = running.iter().map(|(_, weight)| weight).sum();
        let count = |own: f64| ((ON_PAPER.0 * own / weight) as usize).max(ON_PAPER.1);
        self.on_paper =
            running.into_iter().flat_map(|(shape, own)| self.tasks(shape, Half::Seen, count(own))).collect();
    }

    /// None of its statements is predicted or run from here on.
    pub fn leave_out(&mut self, shape: usize) {
        (self.shapes[shape].missing, self.shapes[shape].seconds) = (1.0, None);
        for tasks in [&mut self.on_paper, &mut self.racing, &mut self.confirming] {
            tasks.retain(|task| task.shape != shape);
        }
    }

    /// The raced tasks that read `table`.
    pub fn racing_on(&self, table: &String) -> Vec<Task> {
        self.racing.iter().filter(|task| self.shapes[task.shape].query.tables.contains(table)).copied().collect()
    }

    /// Whether the search has predicted or raced its statement.
    pub fn is_seen(&self, task: &Task) -> bool {
        self.on_paper.iter().chain(&self.racing).any(|other| other.statement == task.statement)
    }

    /// That of the statements that run.
    pub fn weight(&self) -> f64 {
        self.on_paper.iter().map(|task| task.weight).sum()
    }

    /// The position among the study's queries of a task that has run on the baseline.
    pub fn position(&self, task: &Task) -> usize {
        self.statements[task.statement].position.expect("it has run on the baseline")
    }
}

impl Shape {
    fn new(query: Query, spread: Vec<Query>) -> Self {
        let is_relative = goes_by_clock(&query.sql);
        Self { query, is_logged: false, is_relative, has_stand_in: false, missing: 0.0, seconds: None, spread }
    }

    /// Replaces its statements with scans that read the same.
    pub fn use_stand_ins(&mut self, tables: &[(&str, &Schema)]) {
        let replace = |query: &Query| {
            let with_backticks = stand_in(&query.sql, tables, '`')?;
            Some(Query {
                name: format!("{}{AS_A_SCAN}", query.name),
                sql: stand_in(&query.sql, tables, '"')?,
                dialects: BACKTICK_DIALECTS.iter().map(|it| (it.to_string(), with_backticks.clone())).collect(),
                varies: Vec::new(),
                answer_checksum: None,
                ..query.clone()
            })
        };
        let scans = self.spread.iter().filter_map(replace).collect_vec();
        self.missing = 1.0 - scans.len() as f64 / self.spread.len() as f64;
        (self.spread, self.has_stand_in) = (scans, true);
    }

    pub fn measured_weight(&self) -> f64 {
        self.seconds.map_or(0.0, |_| self.query.weight * (1.0 - self.missing))
    }
}
