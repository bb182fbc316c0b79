//! Parquet files, whole, in chunks and damaged.

use ceteris_table::{Parquet, Table};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use tempfile::NamedTempFile;

use crate::arrow::{assert_is_the_batch, batch};
use crate::{Twice, assert_mentions, table};

#[test]
fn every_type_is_read_under_every_usual_codec() {
    let (gzip, zstd) =
        (Compression::GZIP(Default::default()), Compression::ZSTD(Default::default()));
    for codec in [Compression::UNCOMPRESSED, Compression::SNAPPY, Compression::LZ4_RAW, gzip, zstd]
    {
        let (file, batch) = (NamedTempFile::new().unwrap(), batch());
        let properties = WriterProperties::builder().set_compression(codec).build();
        let mut writer = ArrowWriter::try_new(&file, batch.schema(), Some(properties)).unwrap();
        writer.write(&batch).unwrap();
        writer.close().unwrap();
        assert_is_the_batch(&Table::read_parquet(&file).unwrap());
    }
}

#[test]
fn chunks_keep_their_columns_and_name_the_files_rows() {
    let file = NamedTempFile::new().unwrap();
    table("id,age,y\na,1,0\nb,2,1\nc,3,maybe\n").write_parquet(&file).unwrap();
    let parquet = Parquet::new().columns(["Y"]);
    let chunks: Vec<_> = parquet.chunks(&file, 2).unwrap().map(Result::unwrap).collect();
    assert!(chunks.iter().map(Table::rows).eq([2, 1]) && chunks[0].names().eq(["y"]));
    assert_mentions(chunks[1].numbers("y"), &["row 3 of", "maybe"]);
    assert_mentions(Parquet::new().columns(["sex"]).read(&file), &["`sex`", "`age`"]);

    let output = NamedTempFile::new().unwrap();
    assert_eq!(Parquet::new().predict(&Twice::new(), &file, &output, &["id"]).unwrap(), 3);
    assert_eq!(std::fs::read_to_string(&output).unwrap(), "id,effect_1\na,2\nb,4\nc,6\n");
}

#[test]
fn an_empty_file_keeps_its_columns_and_a_truncated_one_is_refused() {
    let file = NamedTempFile::new().unwrap();
    table("id,age\n").write_parquet(&file).unwrap();
    assert_eq!(Table::read_parquet(&file).unwrap().to_csv().unwrap(), "id,age\n");
    let bytes = std::fs::read(&file).unwrap();
    for length in 0..bytes.len() {
        std::fs::write(&file, &bytes[..length]).unwrap();
        assert_mentions(Table::read_parquet(&file), &[&file.path().display().to_string()]);
    }
}
