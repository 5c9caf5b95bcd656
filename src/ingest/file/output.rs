//! CSV output that is safe to open in a spreadsheet.

use std::fmt::{Display, Write as _};
use std::io::{self, Write};

/// Writes CSV a cell at a time. It buffers, so call [`finish`](Self::finish).
///
/// To format on several threads, give each a `CsvWriter<Vec<u8>>` and join what they finish with.
#[derive(Debug)]
pub struct CsvWriter<W: Write> {
    out: W,
    pending: String,
    row_started: bool,
}

/// Output is handed on in pieces of about this many bytes.
const BUFFER_BYTES: usize = 64 << 10;

impl<W: Write> CsvWriter<W> {
    /// A writer with nothing written.
    pub fn new(out: W) -> Self {
        Self { out, pending: String::new(), row_started: false }
    }

    /// Adds a cell of text. One that a spreadsheet would run as a formula gets a leading `'`, and
    /// control characters that a terminal would obey are replaced.
    pub fn text(&mut self, text: &str) -> &mut Self {
        let is_command = |letter: char| letter.is_control() && !"\t\r\n".contains(letter);
        if text.contains(is_command) {
            return self.text(&text.replace(is_command, "\u{fffd}"));
        }
        self.empty();
        let quoted = text.bytes().any(|byte| matches!(byte, b',' | b';' | b'"' | b'\t'..=b'\r'));
        if quoted {
            self.pending.push('"');
        }
        if text.trim_start_matches(' ').starts_with(['=', '+', '-', '@', '\t', '\r']) {
            self.pending.push('\'');
        }
        if quoted {
            self.pending.push_str(&text.replace('"', "\"\""));
            self.pending.push('"');
        } else {
            self.pending.push_str(text);
        }
        self
    }

    /// Adds a number or a time as it displays. Never use it for users' text.
    pub fn value(&mut self, value: impl Display) -> &mut Self {
        self.empty();
        write!(self.pending, "{value}").expect("a String takes any text");
        self
    }

    /// Adds a number in the fewest digits that read back the same; NaN is an empty cell.
    pub fn number<F: zmij::Float + Into<f64>>(&mut self, number: F) -> &mut Self {
        self.empty();
        if !number.into().is_nan() {
            self.pending.push_str(zmij::Buffer::new().format(number));
        }
        self
    }

    /// Adds 1 or 0.
    pub fn flag(&mut self, on: bool) -> &mut Self {
        self.empty().pending.push(if on { '1' } else { '0' });
        self
    }

    /// Adds an empty cell.
    pub fn empty(&mut self) -> &mut Self {
        if std::mem::replace(&mut self.row_started, true) {
            self.pending.push(',');
        }
        self
    }

    /// Ends the row.
    pub fn end_row(&mut self) -> io::Result<()> {
        self.pending.push('\n');
        self.row_started = false;
        if self.pending.len() >= BUFFER_BYTES {
            self.out.write_all(self.pending.as_bytes())?;
            self.pending.clear();
        }
        Ok(())
    }

    /// Writes a whole row of text, such as the header.
    pub fn text_row(&mut self, cells: impl IntoIterator<Item: AsRef<str>>) -> io::Result<()> {
        for cell in cells {
            self.text(cell.as_ref());
        }
        self.end_row()
    }

    /// Writes what is buffered and gives the destination back.
    pub fn finish(mut self) -> io::Result<W> {
        self.out.write_all(self.pending.as_bytes())?;
        self.out.flush()?;
        Ok(self.out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text_and_numbers_stay_numbers() {
        let mut csv = CsvWriter::new(Vec::new());
        csv.text_row(["=1+1", "a,\"b\"", "x;=2", "a\x1b[2J\u{9b}"]).unwrap();
        csv.number(-0.1f32).number(f64::NAN).flag(true).value(-3).end_row().unwrap();
        let written = String::from_utf8(csv.finish().unwrap()).unwrap();
        assert_eq!(written, "'=1+1,\"a,\"\"b\"\"\",\"x;=2\",a\u{fffd}[2J\u{fffd}\n-0.1,,1,-3\n");
    }
}
