//! The live rows of a Delta Lake or Iceberg table, in pieces of row groups.

use std::sync::Arc;

use anyhow::Result;
use arrow::array::RecordBatch;
use layoutbench_formats::reader::Precision;
use layoutbench_lake::{Positions, Snapshot, without_deleted};
use layoutbench_spec::Format;
use layoutbench_storage as storage;
use layoutbench_tables::snapshot::logged::Logged;

use crate::columnar::{BATCH_ROWS, Place, guarded};
use crate::cut::Cutter;
use crate::piece::{Contents, PieceReader};

pub struct LiveRows {
    snapshot: Arc<Snapshot>,
    /// The position in `snapshot` of each of the table's files.
    files: Vec<usize>,
    deleted: Vec<Positions>,
    places: Vec<Place>,
}

impl LiveRows {
    pub fn open(Logged { snapshot, files }: &Logged) -> Result<Contents> {
        let (files, columns) = (files.concat(), &snapshot.table.columns);
        let deleted = snapshot.deleted_rows(&files)?;
        let live = files.iter().map(|&file| &snapshot.files[file]);
        let paths: Vec<_> = live.clone().map(|file| file.path.clone()).collect();
        let cutter = Cutter {
            paths: &paths,
            table_bytes: live.map(|file| file.size).sum(),
            format: Format::Parquet,
            columns: columns.len(),
            precision: Precision::Microseconds,
            settles_times: false,
        };
        let examined = storage::concurrently(&snapshot.table.root, || cutter.cut_all())?;
        let (mut pieces, places): (Vec<_>, Vec<_>) = examined.into_iter().flat_map(|file| file.pieces).unzip();
        for (piece, place) in pieces.iter_mut().zip(&places) {
            piece.rows -= deleted[place.file].range_cardinality(place.first_row..place.first_row + piece.rows);
        }
        let fields = columns.iter().map(|column| column.field()).collect();
        Ok(Contents { fields, pieces, reader: Box::new(Self { snapshot: snapshot.clone(), files, deleted, places }) })
    }
}

impl PieceReader for LiveRows {
    fn read(&self, piece: usize) -> Result<Vec<RecordBatch>> {
        let place = &self.places[piece];
        let (file, deleted) = (&self.snapshot.files[self.files[place.file]], &self.deleted[place.file]);
        guarded(&file.path, || {
            let handle = storage::Reader::open(&file.path)?;
            let (footer, columns) = (place.footer(&handle, Format::Parquet)?, &self.snapshot.table.columns);
            let stored = file.partition.read((&handle, &*footer), place.group, place.rows.clone(), columns)?;
            let rows = without_deleted(&stored, place.first_row, deleted)?;
            let starts = (0..rows.num_rows()).step_by(BATCH_ROWS);
            Ok(starts.map(|start| rows.slice(start, BATCH_ROWS.min(rows.num_rows() - start))).collect())
        })
    }
}
