//! The suite `tpch`, from the templates and scale-1 answers in the crate `tpchgen`.

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use itertools::Itertools;
use serde::Deserialize;
use tpchgen::q_and_a::QueryAndAnswer;

use crate::{Builtins, Query, yaml};

pub(crate) const SUITE: &str = "tpch";
const RECIPES: &str = "queries/tpch.yaml";

/// The only query whose text depends on the scale.
const SCALED_QUERY: &str = "q11";
const SUPPLIERS_AT_SCALE_1: u64 = 10_000;

/// How a template becomes a query. The file of recipes explains the keys.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Recipe {
    title: String,
    labels: Vec<String>,
    values: Vec<String>,
    limit: Option<u32>,
    rewrite: IndexMap<String, String>,
    errata: IndexMap<String, String>,
    lost_digits: usize,
}

/// A query at scale 1, as the files of a suite would hold it.
pub(crate) struct Texts {
    pub stem: String,
    pub sql: String,
    pub answer: String,
}

pub(crate) fn texts(builtins: &Builtins) -> Result<Vec<Texts>> {
    let recipes: IndexMap<String, Recipe> = yaml::parse(builtins.get(RECIPES).unwrap_or_default(), RECIPES)?;
    let texts = |(stem, recipe): (String, Recipe)| {
        let published = QueryAndAnswer::new(stem.trim_start_matches('q').parse()?, 1.0).map_err(anyhow::Error::msg)?;
        Ok(Texts { sql: recipe.sql(published.query())?, answer: recipe.answer(published.answer())?, stem })
    };
    recipes.into_iter().map(texts).collect()
}

/// Makes a query of the suite that of a dataset with so many suppliers.
pub(crate) fn fit(query: &mut Query, suppliers: u64) {
    if query.name == SCALED_QUERY {
        query.sql = query.sql.replace(&share_of_one(SUPPLIERS_AT_SCALE_1), &share_of_one(suppliers));
    }
}

/// The specification's 0.0001 divided by the scale, to its ten places.
fn share_of_one(suppliers: u64) -> String {
    format!("{:.10}", 1.0 / suppliers.max(1) as f64).trim_end_matches('0').trim_end_matches('.').to_owned()
}

impl Recipe {
    fn sql(&self, template: &str) -> Result<String> {
        let mut sql = replace_all(template, &self.rewrite)?;
        // From the last, since `:10` starts with `:1`.
        for (index, value) in self.values.iter().enumerate().rev() {
            sql = sql.replace(&format!(":{}", index + 1), value);
        }
        let (title, labels, sql) = (&self.title, self.labels.join(", "), sql.trim().trim_end_matches(';'));
        let limit = self.limit.map(|rows| format!("\nlimit {rows}")).unwrap_or_default();
        Ok(format!("-- title: {title}\n-- labels: {labels}\n{sql}{limit}"))
    }

    fn answer(&self, published: &str) -> Result<String> {
        let answer = replace_all(published.trim_start(), &self.errata)?;
        if self.lost_digits == 0 {
            return Ok(answer);
        }
        let (header, rows) = answer.split_once('\n').context("an answer of `tpchgen` has no rows")?;
        let (least, greatest) = ("0".repeat(self.lost_digits), "9".repeat(self.lost_digits));
        let with_range = |row: &str| match row.split_once('|') {
            Some((digits, rest)) => format!("{0}{least}..{0}{greatest}|{rest}", digits.trim()),
            None => row.to_owned(),
        };
        Ok(format!("{header}\n{}", rows.lines().map(with_range).join("\n")))
    }
}

fn replace_all(text: &str, replacements: &IndexMap<String, String>) -> Result<String> {
    replacements.iter().try_fold(text.to_owned(), |text, (old, new)| {
        ensure!(text.contains(old.as_str()), "this `tpchgen` has no `{old}` to replace: build with `--locked`");
        Ok(text.replace(old.as_str(), new))
    })
}
