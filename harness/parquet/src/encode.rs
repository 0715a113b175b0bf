//! Encodes one column of a row group.

use anyhow::Result;
use parquet::basic::Type as Physical;
use rayon::prelude::*;

use crate::chunk::{ChunkBuilder, EncodedChunk, PAGE_ROWS, build_bloom_filter};
use crate::codec::Codec;
use crate::column::{Run, specialize};
use crate::dictionary::{Dictionary, are_mostly_distinct};
use crate::hybrid;
use crate::order::Bounds;
use crate::schema::Leaf;
use crate::statistics::PageStatistics;

/// How many plain pages are compressed side by side, so that one large column does not leave threads idle.
const WAVE_PAGES: usize = 16;

/// Encodes `runs`, each given with its number of rows.
pub fn encode_chunk(leaf: &Leaf, codec: Codec, bloom_filter: bool, runs: &[(Run, usize)]) -> Result<EncodedChunk> {
    let pages = cut(leaf, runs, page_rows(runs, codec.page_size()));
    let (mut chunk, mut dictionary) = (ChunkBuilder::new(leaf, codec, 0), Dictionary::new(leaf.width));
    let mut rest = &pages[..];
    let (total_values, mut indices) = (pages.iter().map(Page::values).sum(), Vec::new());
    let may_pay = leaf.physical != Physical::BOOLEAN && total_values > 0 && !are_mostly_distinct(runs, total_values);
    while let [page, later @ ..] = rest
        && may_pay
        && dictionary.values.bytes.len() < codec.dictionary_size()
    {
        let is_trial = dictionary.values.is_empty();
        indices.clear();
        page.runs.iter().for_each(|run| dictionary.add(run, &mut indices));
        if is_trial && !dictionary.pays(indices.len(), total_values) {
            dictionary = Dictionary::new(leaf.width);
            break;
        }
        let mut bytes = page.levels(leaf);
        bytes.push(dictionary.bit_width());
        hybrid::encode(&indices, dictionary.bit_width(), &mut bytes);
        chunk.push(&bytes, true, page.describe(leaf, dictionary.take_bounds(leaf.order)))?;
        chunk.expect_like_first(pages.len());
        rest = later;
    }
    let plain = |page: &Page| {
        let (mut bytes, mut alone) = (page.levels(leaf), ChunkBuilder::new(leaf, codec, 0));
        let statistics = specialize!(leaf.width, put_plain(leaf, page, &mut bytes));
        alone.push(&bytes, false, statistics).map(|()| alone)
    };
    for wave in rest.chunks(WAVE_PAGES) {
        for page in wave.par_iter().map(plain).collect::<Result<Vec<_>>>()? {
            chunk.append(page);
            chunk.expect_like_first(pages.len());
        }
    }
    let most_distinct = dictionary.values.len() + rest.iter().map(Page::values).sum::<usize>();
    let values = runs.iter().flat_map(|(run, _)| run.picks.iter().map(|&pick| run.pool.value(pick)));
    let bloom_filter = bloom_filter.then(|| build_bloom_filter(values, most_distinct)).transpose()?;
    chunk.finish(&dictionary.values.bytes, dictionary.values.len(), bloom_filter)
}

fn page_rows(runs: &[(Run, usize)], page_size: usize) -> usize {
    let size = |run: &Run| run.picks.len() * run.pool.bytes.len().div_ceil(run.pool.len().max(1));
    let (bytes, rows) = runs.iter().fold((1, 0), |sum, (run, rows)| (sum.0 + size(run), sum.1 + rows));
    (page_size * rows / bytes).clamp(1, PAGE_ROWS)
}

fn cut<'a>(leaf: &Leaf, runs: &[(Run<'a>, usize)], page_rows: usize) -> Vec<Page<'a>> {
    let (mut pages, mut page) = (Vec::new(), Page::default());
    for &(mut run, mut rows) in runs {
        while rows > 0 {
            let taken = rows.min(page_rows - page.rows);
            page.runs.push(run.split_off(leaf, taken));
            (rows, page.rows) = (rows - taken, page.rows + taken);
            if page.rows == page_rows {
                pages.push(std::mem::take(&mut page));
            }
        }
    }
    pages.extend((page.rows > 0).then_some(page));
    pages
}

#[derive(Default)]
struct Page<'a> {
    runs: Vec<Run<'a>>,
    rows: usize,
}

impl Page<'_> {
    fn values(&self) -> usize {
        self.runs.iter().map(|run| run.picks.len()).sum()
    }

    /// What the page starts with.
    fn levels(&self, leaf: &Leaf) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.values() * leaf.width.unwrap_or(4) + self.rows + 64);
        put_levels(self.runs.iter().map(|run| run.repetitions), leaf.max_repetition, &mut bytes);
        put_levels(self.runs.iter().map(|run| run.definitions), leaf.max_definition, &mut bytes);
        bytes
    }

    fn describe(&self, leaf: &Leaf, bounds: Bounds) -> PageStatistics {
        let levels: usize = self.runs.iter().map(Run::levels).sum();
        PageStatistics::new(leaf, self.rows, levels, levels - self.values(), bounds)
    }
}

fn put_levels<'a>(parts: impl Iterator<Item = &'a [u8]>, max: u8, page: &mut Vec<u8>) {
    if max > 0 {
        let levels = parts.collect::<Vec<_>>().concat();
        hybrid::with_length(page, |page| hybrid::encode(&levels, hybrid::bit_width(max.into()), page));
    }
}

/// Appends the values of `content` to `page`.
fn put_plain<const WIDTH: usize>(leaf: &Leaf, content: &Page, page: &mut Vec<u8>) -> PageStatistics {
    let (runs, describe) = (&content.runs, |bounds: Bounds| content.describe(leaf, bounds));
    let start = page.len();
    if WIDTH > 0 {
        for Run { picks, pool, .. } in runs {
            let (values, end) = (pool.bytes.as_chunks::<WIDTH>().0, page.len());
            page.resize(end + picks.len() * WIDTH, 0);
            let slots = page[end..].as_chunks_mut::<WIDTH>().0;
            slots.iter_mut().zip(*picks).for_each(|(slot, &pick)| *slot = values[pick as usize]);
        }
        return describe(leaf.order.bounds(page[start..].chunks_exact(WIDTH), Some(WIDTH)));
    }
    for Run { picks, pool, .. } in runs {
        picks.iter().for_each(|&pick| page.extend_from_slice(pool.plain::<0>(pick)));
    }
    if leaf.physical == Physical::BOOLEAN {
        hybrid::pack::<1, u8>(&page.split_off(start), page);
    }
    let values = runs.iter().map(|run| run.picks.iter().map(|&pick| run.pool.value(pick)));
    describe(values.filter_map(|values| leaf.order.bounds(values, leaf.width)).reduce(|a, b| leaf.order.widen(a, b)))
}
