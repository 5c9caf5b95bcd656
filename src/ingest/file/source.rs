//! Opens a file, and tells from its content what kind it is.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read, Seek};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use super::objects::Objects;
use super::{FileOptions, Problem, capture, refuse, workbook};

pub(super) type Bytes = Box<dyn Read + Send>;

/// How much of a table shows its separator, and of a JSON file its kind.
const HEAD_BYTES: u64 = 256 << 10;

pub(super) enum Content {
    /// Delimited text, and its separator if isowatch wrote it.
    Table(Bytes, Option<u8>),
    Capture(Objects),
}

pub(super) struct Source {
    pub content: Content,
    /// The file's size and the bytes read so far.
    pub progress: Option<(u64, Arc<AtomicU64>)>,
}

pub(super) fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

/// The file's name without its endings, for an asset that has no other.
pub(super) fn stem(path: &Path) -> String {
    let zipped = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("gz"));
    let unzipped = if zipped { path.with_extension("") } else { path.into() };
    let stem = unzipped.file_stem().filter(|_| !is_stdin(path));
    stem.map_or("stdin".into(), |stem| stem.to_string_lossy().into_owned())
}

impl Source {
    pub fn open(path: &Path, options: &FileOptions) -> Result<Self, Problem> {
        let (mut bytes, progress): (Bytes, _) = if is_stdin(path) {
            (Box::new(io::stdin()), None)
        } else {
            let (file, count) = (File::open(path)?, Arc::<AtomicU64>::default());
            let size = Some(file.metadata()?.len()).filter(|&size| size > 0);
            (Box::new(Counted(file, count.clone())), size.map(|size| (size, count)))
        };
        if peek(&mut bytes, 2, |_| false)? == b"\x1f\x8b" {
            bytes = Box::new(MultiGzDecoder::new(bytes));
        }
        match &peek(&mut bytes, 4, |_| false)?[..] {
            b"PK\x03\x04" => {
                let text = workbook::to_csv(bytes, options.sheet.as_deref())?;
                return Ok(Self { content: Content::Table(text, Some(b',')), progress: None });
            }
            b"\xd0\xcf\x11\xe0" => {
                refuse!("it is an old or encrypted workbook: save it as xlsx or CSV")
            }
            b"PAR1" => refuse!("it is a Parquet file: export it as CSV"),
            _ => {}
        }
        let decoder =
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        let mut bytes: Bytes = Box::new(decoder);
        // A capture may be a live pipe, so look no further than is needed.
        let head =
            peek(&mut bytes, HEAD_BYTES, |head| capture::starts_in(head) && head.contains(&b'\n'))?;
        let content = match Objects::framing(&head) {
            None => Content::Table(bytes, None),
            Some(framing) => {
                let objects = Objects::new(BufReader::new(bytes), framing);
                if capture::starts_in(&head) {
                    Content::Capture(objects)
                } else {
                    let text = objects.into_csv()?;
                    return Ok(Self { content: Content::Table(text, Some(b',')), progress: None });
                }
            }
        };
        Ok(Self { content, progress })
    }
}

/// The start of a table.
pub(super) fn head(bytes: &mut Bytes) -> io::Result<Vec<u8>> {
    peek(bytes, HEAD_BYTES, |_| false)
}

/// The first bytes, up to `most` or until they are `enough`. They remain to be read.
fn peek(bytes: &mut Bytes, most: u64, enough: impl Fn(&[u8]) -> bool) -> io::Result<Vec<u8>> {
    let (mut head, mut piece) = (Vec::new(), vec![0; most.min(64 << 10) as usize]);
    let mut start = bytes.take(most);
    while !enough(&head)
        && let count @ 1.. = start.read(&mut piece)?
    {
        head.extend(&piece[..count]);
    }
    let rest = std::mem::replace(bytes, Box::new(io::empty()));
    *bytes = Box::new(Cursor::new(head.clone()).chain(rest));
    Ok(head)
}

/// Room for what must be read twice: memory while it is small, then a nameless temporary file.
pub(super) fn spool() -> tempfile::SpooledTempFile {
    tempfile::spooled_tempfile(8 << 20)
}

/// A reader that keeps what it has given, so that it can start again.
pub(super) struct Rewindable {
    bytes: Bytes,
    kept: tempfile::SpooledTempFile,
}

impl Rewindable {
    pub fn new(bytes: Bytes) -> Self {
        Self { bytes, kept: spool() }
    }

    /// Everything from `offset` on.
    pub fn restart(mut self, offset: u64) -> io::Result<Bytes> {
        self.kept.seek(io::SeekFrom::Start(offset))?;
        Ok(Box::new(self.kept.chain(self.bytes)))
    }
}

impl Read for Rewindable {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.bytes.read(buffer)?;
        io::Write::write_all(&mut self.kept, &buffer[..count])?;
        Ok(count)
    }
}

struct Counted(File, Arc<AtomicU64>);

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1.fetch_add(count as u64, Ordering::Relaxed);
        Ok(count)
    }
}
