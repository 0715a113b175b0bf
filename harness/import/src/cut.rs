//! Cutting Parquet and ORC files into pieces.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use itertools::Itertools;
use layoutbench_formats::read_footer;
use layoutbench_formats::reader::{Annotations, GroupSize, LONG_TEXT_BYTES, Precision, Reader, TimeNeeds};
use layoutbench_spec::Format;
use layoutbench_storage as storage;
use rayon::prelude::*;

use crate::columnar::{Place, guarded};
use crate::piece::{CHUNK_BYTES, PIECE_BYTES, Piece, chunks};
use crate::row_size::{Trial, row_bytes};

/// Up to this size, a trial of every file costs little.
const SMALL_TABLE_BYTES: u64 = 64 << 20;

pub struct Cutter<'a> {
    pub paths: &'a [PathBuf],
    pub table_bytes: u64,
    pub format: Format,
    pub columns: usize,
    pub precision: Precision,
    /// Whether the values decide the unit of times. A log declares it.
    pub settles_times: bool,
}

/// What a file's footer tells.
pub struct Examined {
    pub pieces: Vec<(Piece, Place)>,
    /// `None` if its times were not read, since they cannot need nanoseconds.
    pub needs: Option<TimeNeeds>,
    pub annotations: Annotations,
    /// The most that a full trial could find a row to take. The pieces have the least.
    most_row_bytes: u64,
}

impl Cutter<'_> {
    /// The pieces are those that a full trial of each file gives, and they make the same chunks.
    pub fn cut_all(&self) -> Result<Vec<Examined>> {
        let cut = |file: usize, trial| guarded(&self.paths[file], || self.cut(file, trial));
        let trial = if self.table_bytes <= SMALL_TABLE_BYTES { Trial::Full } else { Trial::WhereUnbounded };
        let mut files: Vec<_> =
            (0..self.paths.len()).into_par_iter().map(|file| cut(file, trial)).collect::<Result<_>>()?;
        let doubtful = with_doubtful_chunks(&files);
        let again = files.par_iter_mut().enumerate().filter(|(file, _)| doubtful.contains(file));
        again.try_for_each(|(file, examined)| cut(file, Trial::WhereInexact).map(|exact| *examined = exact))?;
        Ok(files)
    }

    fn cut(&self, file: usize, trial: Trial) -> Result<Examined> {
        let handle = storage::Reader::open(&self.paths[file])?;
        let footer: Arc<dyn Reader> = read_footer(&handle, self.format)?.into();
        let (mut pieces, groups) = (Vec::new(), footer.groups());
        let (mut least, mut most) = row_bytes(&handle, &*footer, self.precision, trial)?.into_inner();
        let is_cut_alike = |group: &GroupSize| {
            let (low, high) = (self.bytes_of_row(group, least), self.bytes_of_row(group, most));
            low == high || (high < LONG_TEXT_BYTES && group.rows <= PIECE_BYTES / high)
        };
        if !groups.iter().all(is_cut_alike) {
            (least, most) = row_bytes(&handle, &*footer, self.precision, Trial::WhereInexact)?.into_inner();
        }
        let mut first_row = 0;
        for (group, size) in groups.iter().enumerate() {
            let (rows, row_bytes) = (size.rows, self.bytes_of_row(size, least));
            ensure!(rows <= u64::from(u32::MAX), "the file is damaged: it has a group of {rows} rows");
            let step = (PIECE_BYTES / row_bytes).max(1);
            for start in (0..rows).step_by(step as usize) {
                let length = step.min(rows - start);
                let place =
                    Place { file, group, rows: start as usize..(start + length) as usize, first_row, footer: None };
                first_row += length;
                pieces.push((Piece { file, rows: length, bytes: length * row_bytes }, place));
            }
        }
        if pieces.len() > 1 {
            pieces.iter_mut().for_each(|(_, place)| place.footer = Some(footer.clone()));
        }
        let may_be_fine = self.settles_times && !footer.is_in_microseconds();
        let needs = may_be_fine.then(|| footer.time_needs(&handle)).transpose()?;
        Ok(Examined { pieces, needs, annotations: footer.annotations(), most_row_bytes: most })
    }

    fn bytes_of_row(&self, group: &GroupSize, in_trial: u64) -> u64 {
        (group.bytes / group.rows.max(1)).max(in_trial).max(8 * self.columns as u64).max(1)
    }
}

/// The files whose exact size could move the end of a chunk.
fn with_doubtful_chunks(files: &[Examined]) -> BTreeSet<usize> {
    let most = |piece: &Piece| piece.bytes.max(piece.rows * files[piece.file].most_row_bytes);
    let pieces = files.iter().flat_map(|file| &file.pieces).map(|(piece, _)| piece).collect_vec();
    // A piece that fills a chunk ends one, whatever came before it.
    let runs = pieces.split_inclusive(|piece| piece.bytes >= CHUNK_BYTES);
    let doubtful = runs.filter(|run| chunks(run.iter().map(|it| it.bytes)) != chunks(run.iter().map(|it| most(it))));
    doubtful.flatten().filter(|piece| most(piece) > piece.bytes).map(|piece| piece.file).collect()
}

#[cfg(test)]
mod tests {
    use std::fs::{self, File};
    use std::ops::Range;

    use arrow::array::{ArrayRef, BooleanArray, Int64Array, RecordBatch, StringArray};
    use parquet::arrow::ArrowWriter;
    use parquet::file::properties::WriterProperties;
    use tempfile::NamedTempFile;

    use super::*;

    const FILES: usize = 5;

    fn write(rows: usize, text_length: usize, group_rows: usize) -> NamedTempFile {
        let texts = ["a", "b"].map(|letter| letter.repeat(text_length));
        let columns: [(_, ArrayRef); 4] = [
            ("id", Arc::new(Int64Array::from_iter_values(0..rows as i64))),
            ("fee", Arc::new(Int64Array::from_iter((0..rows as i64).map(|row| (row % 7 > 0).then_some(row))))),
            ("is_paid", Arc::new(BooleanArray::from(vec![true; rows]))),
            ("note", Arc::new(StringArray::from_iter_values(texts.iter().cycle().take(rows)))),
        ];
        let (rows, file) = (RecordBatch::try_from_iter(columns).unwrap(), NamedTempFile::new().unwrap());
        let properties = WriterProperties::builder().set_max_row_group_row_count(Some(group_rows)).build();
        let mut writer = ArrowWriter::try_new(File::create(&file).unwrap(), rows.schema(), Some(properties)).unwrap();
        writer.write(&rows).and_then(|()| writer.close()).unwrap();
        file
    }

    /// The rows of each piece, and the chunks, of some copies of a file.
    fn cut(file: &NamedTempFile, table_bytes: u64) -> (Vec<u64>, Vec<Range<usize>>) {
        let (paths, format, precision) =
            (&vec![file.path().to_owned(); FILES], Format::Parquet, Precision::Microseconds);
        let files =
            Cutter { paths, table_bytes, format, columns: 4, precision, settles_times: true }.cut_all().unwrap();
        let pieces = files.iter().flat_map(|file| &file.pieces).map(|(piece, _)| piece).collect_vec();
        (pieces.iter().map(|piece| piece.rows).collect(), chunks(pieces.iter().map(|piece| piece.bytes)))
    }

    #[test]
    fn a_large_table_is_cut_as_a_full_trial_cuts_it() {
        for (rows, text_length, group_rows) in
            [(50_000, 3, 20_000), (50_000, 60, 20_000), (80_000, 900, 80_000), (20_000, 4000, 20_000)]
        {
            let file = write(rows, text_length, group_rows);
            assert_eq!(cut(&file, u64::MAX), cut(&file, 0), "texts of {text_length}");
        }
    }

    #[test]
    fn a_large_table_is_cut_from_its_footers() {
        let bytes_read = || {
            let counters = fs::read_to_string("/proc/thread-self/io").unwrap();
            counters.split_whitespace().nth(1).unwrap().parse::<usize>().unwrap()
        };
        let file = write(200_000, 10, 200_000);
        rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(|| {
            let before = bytes_read();
            cut(&file, u64::MAX);
            assert!(bytes_read() - before < FILES * (100 << 10));
        });
    }
}
