//! How one answer differs from another, as text.

use anyhow::Result;
use itertools::Itertools;

use super::Answer;
use super::compare::Pair;

const SHOWN_ROWS: usize = 10;
const SHOWN_CHARACTERS: usize = 200;

/// `-` marks what only `reference` has, and `+` what only `answer` has.
pub fn diff(reference: &Answer, answer: &Answer) -> Result<String> {
    let header = |of: &Answer| of.names().join(" | ");
    if reference.columns.len() != answer.columns.len() {
        return Ok(format!("  the number of columns differs\n- {}\n+ {}", header(reference), header(answer)));
    }
    let pair = Pair::new(reference, answer);
    let (mut missing, mut extra) = pair.unmatched(0..reference.rows, 0..answer.rows)?;
    let mut lines = Vec::new();
    if missing.is_empty() && extra.is_empty() {
        missing = (0..answer.rows).filter(|&row| !pair.agree(row, row)).collect();
        extra = missing.clone();
        lines.push(format!("  the same rows in another order, from row {}", missing.first().map_or(1, |row| row + 1)));
    } else if reference.rows != answer.rows {
        lines.push(format!("  {} rows in place of {}", answer.rows, reference.rows));
    }
    lines.push(format!("  {}", header(reference)));
    for (mark, side, rows) in [('-', reference, missing), ('+', answer, extra)] {
        lines.extend(rows.iter().k_smallest(SHOWN_ROWS).map(|&row| format!("{mark} {}", line(side, row))));
        if rows.len() > SHOWN_ROWS {
            lines.push(format!("{mark} … and {} more", rows.len() - SHOWN_ROWS));
        }
    }
    Ok(lines.join("\n"))
}

/// A row on one line, whatever its values hold.
fn line(answer: &Answer, row: usize) -> String {
    let visible = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.to_string() };
    let value = |text: String| text.chars().take(SHOWN_CHARACTERS).map(visible).collect::<String>();
    answer.columns.iter().map(|column| value(column.show(row))).join(" | ")
}
