//! The one file format of fitted models.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result, write_atomically};

/// The first byte is not ASCII, so that no tool takes the file for text.
const MAGIC: [u8; 8] = *b"\x89ceteris";
/// The format that this release writes, and the newest that it reads.
const VERSION: u32 = 1;
/// The magic, the version, the body's checksum and the body's length.
const HEADER: usize = 24;

/// A fitted model that can be saved, and loaded again on any machine to predict the same bits.
///
/// Every built-in model is one. The [`saved!`](crate::saved!) macro makes any serde type one.
pub trait Saved: Serialize + DeserializeOwned {
    /// What files record as their contents, such as `TModel<ForestModel, ForestModel>`. It must
    /// stay the same for as long as old files are to be opened.
    fn kind() -> String;

    /// Writes the model to a file. An earlier file is replaced in one step, or not at all.
    fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let (path, bytes) = (path.as_ref(), self.to_bytes()?);
        write_atomically(path, |mut file| file.write_all(&bytes).map_err(|e| Error::file(path, e)))
    }

    /// Reads a model from a file. Fails if the file is cut short, altered, in a newer format or
    /// of another [`kind`](Self::kind).
    fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        read_body(path).and_then(|body| decode(&body)).map_err(|flaw| Error::file(path, flaw))
    }

    /// The bytes that [`save`](Self::save) writes, for a database or an object store.
    fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut bytes = vec![0; HEADER];
        postcard::to_extend(&(Self::kind(), self), &mut bytes)
            .map_err(|_| Error::other(Flaw::Unwritable(Self::kind())))?;
        let (header, body) = bytes.split_at_mut(HEADER);
        header.copy_from_slice(&Header::of(body).to_bytes());
        Ok(bytes)
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote, with the checks of [`load`](Self::load).
    fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (header, body) = bytes.split_at(HEADER.min(bytes.len()));
        Header::parse(header)
            .and_then(|header| header.verify(body))
            .and_then(|()| decode(body))
            .map_err(Error::other)
    }
}

/// The [`kind`](Saved::kind) of the model in a file, for programs that accept several.
pub fn saved_kind(path: impl AsRef<Path>) -> Result<String> {
    let path = path.as_ref();
    let kind = read_body(path).and_then(|body| Ok(split_kind(&body)?.0.to_owned()));
    kind.map_err(|flaw| Error::file(path, flaw))
}

/// Implements [`Saved`] for serde types, each under its own name and its parameters' kinds.
///
/// ```
/// use ceteris_core::Saved;
/// use serde::{Deserialize, Serialize};
///
/// #[derive(Serialize, Deserialize)]
/// struct Constant(f64);
/// #[derive(Serialize, Deserialize)]
/// struct Sum<A, B>(A, B);
/// ceteris_core::saved!(Constant, Sum<A, B>);
///
/// assert_eq!(Sum::<Constant, Constant>::kind(), "Sum<Constant, Constant>");
/// assert_eq!(Constant::from_bytes(&Constant(0.1).to_bytes()?)?.0, 0.1);
/// # Ok::<(), ceteris_core::Error>(())
/// ```
#[macro_export]
macro_rules! saved {
    ($($name:ident $(<$($part:ident),+>)?),+ $(,)?) => {$(
        impl$(<$($part: $crate::Saved),+>)? $crate::Saved for $name$(<$($part),+>)? {
            fn kind() -> String {
                String::from(stringify!($name))
                    $(+ "<" + &[$(<$part as $crate::Saved>::kind()),+].join(", ") + ">")?
            }
        }
    )+};
}

#[derive(Debug, thiserror::Error)]
enum Flaw {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("this is not a saved ceteris model")]
    Foreign,
    #[error(
        "the model is in format {0}, and this release reads formats up to {VERSION}; load it \
         with a newer release of ceteris"
    )]
    Newer(u32),
    #[error("the saved model is cut short; copy or save it again")]
    Truncated,
    #[error("the saved model is damaged: {0}; copy or save it again")]
    Damaged(&'static str),
    #[error("the saved model is a `{found:.300}`, not a `{wanted}`; load it as that type")]
    OtherKind { found: String, wanted: String },
    #[error("the saved `{0}` is intact, but has other fields than this program's type")]
    OtherLayout(String),
    #[error("this `{0}` cannot be saved: it holds a part that is not plain data, like a function")]
    Unwritable(String),
}

struct Header {
    checksum: u32,
    length: u64,
}

impl Header {
    fn of(body: &[u8]) -> Self {
        Self { checksum: crc32fast::hash(body), length: body.len() as u64 }
    }

    fn to_bytes(&self) -> Vec<u8> {
        let (version, checksum) = (VERSION.to_le_bytes(), self.checksum.to_le_bytes());
        [&MAGIC[..], &version, &checksum, &self.length.to_le_bytes()].concat()
    }

    fn parse(bytes: &[u8]) -> Result<Self, Flaw> {
        if bytes.iter().zip(MAGIC).any(|(&byte, magic)| byte != magic) {
            return Err(Flaw::Foreign);
        }
        fn field<const N: usize>(bytes: &[u8], start: usize) -> Result<[u8; N], Flaw> {
            bytes.get(start..).and_then(<[u8]>::first_chunk).copied().ok_or(Flaw::Truncated)
        }
        match u32::from_le_bytes(field(bytes, 8)?) {
            0 => Err(Flaw::Damaged("its format is 0")),
            VERSION => Ok(Self {
                checksum: u32::from_le_bytes(field(bytes, 12)?),
                length: u64::from_le_bytes(field(bytes, 16)?),
            }),
            newer => Err(Flaw::Newer(newer)),
        }
    }

    fn verify_length(&self, length: u64) -> Result<(), Flaw> {
        match length.cmp(&self.length) {
            std::cmp::Ordering::Less => Err(Flaw::Truncated),
            std::cmp::Ordering::Equal => Ok(()),
            std::cmp::Ordering::Greater => Err(Flaw::Damaged("it is longer than its header says")),
        }
    }

    fn verify(&self, body: &[u8]) -> Result<(), Flaw> {
        self.verify_length(body.len() as u64)?;
        let intact = crc32fast::hash(body) == self.checksum;
        intact.then_some(()).ok_or(Flaw::Damaged("its checksum does not match"))
    }
}

/// Memory follows the bytes that arrive, never the length that the header claims.
fn read_body(path: &Path) -> Result<Vec<u8>, Flaw> {
    let file = File::open(path)?;
    let (mut header, mut body) = (Vec::new(), Vec::new());
    (&file).take(HEADER as u64).read_to_end(&mut header)?;
    let header = Header::parse(&header)?;
    let metadata = file.metadata()?;
    // A pipe has no length to compare.
    if metadata.is_file() {
        header.verify_length(metadata.len().saturating_sub(HEADER as u64))?;
    }
    file.take(header.length.saturating_add(1)).read_to_end(&mut body)?;
    header.verify(&body).map(|()| body)
}

fn split_kind(body: &[u8]) -> Result<(&str, &[u8]), Flaw> {
    postcard::take_from_bytes(body).map_err(|_| Flaw::Damaged("it names no kind of model"))
}

fn decode<T: Saved>(body: &[u8]) -> Result<T, Flaw> {
    let ((found, fields), wanted) = (split_kind(body)?, T::kind());
    if found != wanted {
        return Err(Flaw::OtherKind { found: found.to_owned(), wanted });
    }
    postcard::from_bytes_exact(fields).map_err(|_| Flaw::OtherLayout(wanted))
}

/// Implements serde's traits for a type that derives them under `#[serde(remote = "Self")]`, so
/// that a value which fails the test is an error.
#[doc(hidden)]
#[macro_export]
macro_rules! validated {
    ($name:ident, |$value:ident| $is_valid:expr) => {
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                Self::serialize(self, serializer)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let $value = Self::deserialize(deserializer)?;
                let problem = concat!("the saved `", stringify!($name), "` is inconsistent");
                if $is_valid { Ok($value) } else { Err(serde::de::Error::custom(problem)) }
            }
        }
    };
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;

    use super::*;

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Line(Vec<f64>);
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Pair<A, B>(A, B);
    crate::saved!(Line, Pair<A, B>);

    /// What loading these bytes says, which is the same from a file and from memory.
    fn refusal<T: Saved + std::fmt::Debug>(bytes: &[u8]) -> String {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        let message = T::from_bytes(bytes).unwrap_err().to_string();
        let from_file = T::load(&file).unwrap_err().to_string();
        assert_eq!(from_file, format!("{}: {message}", file.path().display()));
        message
    }

    #[test]
    fn the_bytes_are_as_documented() {
        let body = b"\x04Line\x01\0\0\0\0\0\0\xf0\x3f";
        let checksum = crc32fast::hash(body).to_le_bytes();
        let expected = [&b"\x89ceteris\x01\0\0\0"[..], &checksum, &14u64.to_le_bytes(), body];
        assert_eq!(Line(vec![1.0]).to_bytes().unwrap(), expected.concat());
    }

    #[test]
    fn a_file_keeps_its_kind_and_every_bit() {
        let folder = tempfile::tempdir().unwrap();
        let (path, values) = (folder.path().join("model"), [0.1, -0.0, f64::NAN, f64::INFINITY]);
        Line(vec![]).save(&path).unwrap();
        Pair(Line(values.into()), Line(vec![])).save(&path).unwrap();
        assert_eq!(saved_kind(&path).unwrap(), "Pair<Line, Line>");
        let Pair(Line(loaded), Line(_)) = Pair::load(&path).unwrap();
        assert!(loaded.into_iter().map(f64::to_bits).eq(values.map(f64::to_bits)));
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }

    #[test]
    fn every_cut_and_every_flipped_bit_is_refused() {
        let bytes = Line(vec![1.0, 2.0]).to_bytes().unwrap();
        for length in 0..bytes.len() {
            assert!(refusal::<Line>(&bytes[..length]).contains("cut short"));
        }
        for bit in 0..8 * bytes.len() {
            let mut altered = bytes.clone();
            altered[bit / 8] ^= 1 << (bit % 8);
            let message = refusal::<Line>(&altered);
            assert!(bit / 8 < HEADER || message.contains("checksum"));
        }
        assert!(refusal::<Line>(&[&bytes[..], b"\n"].concat()).contains("longer"));
    }

    #[test]
    fn other_files_are_named_for_what_they_are() {
        let mut bytes = Line(vec![1.0]).to_bytes().unwrap();
        assert!(refusal::<Line>(b"age,voted\n31,1\n").contains("not a saved ceteris model"));
        assert!(refusal::<Pair<Line, Line>>(&bytes).contains("a `Line`, not a `Pair<Line, Line>`"));
        bytes[8] = 2;
        assert!(refusal::<Line>(&bytes).contains("newer release"));
    }

    #[test]
    fn claimed_lengths_reserve_no_memory() {
        let body = postcard::to_vec(&("Line", u64::MAX >> 8)).unwrap();
        let mut bytes = [Header::of(&body).to_bytes(), body].concat();
        assert!(refusal::<Line>(&bytes).contains("other fields"));
        bytes[16..HEADER].fill(0xff);
        assert!(refusal::<Line>(&bytes).contains("cut short"));
    }
}
