//! Files of JSON objects, one to a line or spread over several, and the table that they make.

use std::io::{BufRead, BufReader, Cursor, Read, Seek};

use foldhash::HashMap;

use super::records::MAX_COLUMNS;
use super::source::{Bytes, spool};
use super::{Problem, cell, refuse};
use crate::ingest::text::json::{Document, Json, Kind};

/// The longest object: a capture's line for a large payload, with its escapes.
const MAX_OBJECT_BYTES: usize = 64 << 20;

/// How objects are told apart.
#[derive(Debug, Clone, Copy)]
pub(super) enum Framing {
    /// One to a line, so that a damaged one costs no other.
    Lines,
    /// By their braces, as in an array or when indented.
    Braces,
}

pub(super) struct Objects {
    reader: BufReader<Bytes>,
    framing: Framing,
    text: Vec<u8>,
    /// The line on which the last object ended.
    pub line: u64,
}

impl Objects {
    /// How a file that starts with `head` holds objects, if it does. A note may come first.
    pub fn framing(head: &[u8]) -> Option<Framing> {
        let lines = head.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
        lines.filter(|line| !line.is_empty()).take(3).find_map(|line| match line {
            b"{" | b"[" => Some(Framing::Braces),
            [b'[', rest @ ..] if rest.trim_ascii().starts_with(b"{") => Some(Framing::Braces),
            [b'{', rest @ ..] if matches!(rest.trim_ascii(), [b'"' | b'\'', ..]) => {
                let one_line = (line.contains(&b'}') || line.len() == head.len())
                    && !line.windows(2).any(|pair| pair == b"\r{");
                Some(if one_line { Framing::Lines } else { Framing::Braces })
            }
            _ => None,
        })
    }

    pub fn new(reader: BufReader<Bytes>, framing: Framing) -> Self {
        Self {
            reader,
            framing,
            text: Vec::new(),
            line: u64::from(matches!(framing, Framing::Braces)),
        }
    }

    /// The next object's text, which may be damaged. One that is too long is cut short.
    pub fn next(&mut self) -> Result<Option<&[u8]>, Problem> {
        self.text.clear();
        match self.framing {
            Framing::Lines => self.next_line()?,
            Framing::Braces => self.next_in_braces()?,
        }
        let text = self.text.trim_ascii();
        Ok((!text.is_empty()).then(|| text.strip_suffix(b",").unwrap_or(text)))
    }

    fn next_line(&mut self) -> Result<(), Problem> {
        while self.text.trim_ascii().is_empty() {
            self.text.clear();
            self.line += 1;
            let mut start = self.reader.by_ref().take(MAX_OBJECT_BYTES as u64);
            match start.read_until(b'\n', &mut self.text)? {
                0 => break,
                MAX_OBJECT_BYTES => drop(self.reader.skip_until(b'\n')?),
                _ => {}
            }
        }
        Ok(())
    }

    fn next_in_braces(&mut self) -> Result<(), Problem> {
        let (mut depth, mut quoted, mut escaped) = (0_usize, false, false);
        for byte in self.reader.by_ref().bytes() {
            let byte = byte?;
            self.line += u64::from(byte == b'\n');
            if depth == 0 && byte != b'{' {
                continue;
            }
            if self.text.len() < MAX_OBJECT_BYTES {
                self.text.push(byte);
            }
            match byte {
                _ if escaped => escaped = false,
                b'\\' => escaped = quoted,
                b'"' => quoted = !quoted,
                b'{' if !quoted => depth += 1,
                b'}' if !quoted => depth -= 1,
                _ => {}
            }
            if depth == 0 {
                break;
            }
        }
        Ok(())
    }

    /// A row for each object and a column for each key, nested ones as `outer/inner`.
    pub fn into_csv(mut self) -> Result<Bytes, Problem> {
        let mut out = csv::WriterBuilder::new().flexible(true).from_writer(spool());
        let (mut document, mut row) = (Document::default(), Row::default());
        let (mut damaged, mut first_damaged) = (0, None);
        while let Some(text) = self.next()? {
            let text = String::from_utf8_lossy(text);
            match document.parse(&text) {
                Ok(object) => {
                    // An answer from an API wraps its rows: `{"status": "ok", "data": [{..}, {..}]}`.
                    let mut contents = object.children().filter(|child| child.kind() != Kind::Text);
                    let is_rows = |list: &Json<'_>| {
                        list.kind() == Kind::Array && list.children().all(Json::is_container)
                    };
                    let list =
                        contents.next().filter(|list| is_rows(list) && contents.next().is_none());
                    for object in list
                        .into_iter()
                        .flat_map(Json::children)
                        .chain(list.is_none().then_some(object))
                    {
                        row.cells.iter_mut().for_each(String::clear);
                        row.add(object)?;
                        out.write_record(&row.cells)?;
                    }
                }
                Err(why) => {
                    damaged += 1;
                    first_damaged.get_or_insert((self.line, why));
                }
            }
        }
        if let Some((line, why)) = first_damaged {
            if row.cells.is_empty() {
                refuse!("on line {line} {why}");
            }
            tracing::warn!("skipped {damaged} unreadable lines; on line {line} {why}");
        }
        let mut names: Vec<_> = row.columns.iter().collect();
        names.sort_by_key(|&(_, index)| index);
        let mut header = csv::Writer::from_writer(Vec::new());
        header.write_record(names.iter().map(|(name, _)| name))?;
        let header = header.into_inner().map_err(|error| error.into_error())?;
        let mut rows = out.into_inner().map_err(|error| error.into_error())?;
        rows.rewind()?;
        Ok(Box::new(Cursor::new(header).chain(rows)))
    }
}

#[derive(Default)]
struct Row {
    columns: HashMap<String, usize>,
    cells: Vec<String>,
    path: String,
}

impl Row {
    fn add(&mut self, json: Json<'_>) -> Result<(), Problem> {
        if json.is_container() {
            let parent = self.path.len();
            for (index, child) in json.children().enumerate() {
                self.path.push_str(if parent == 0 { "" } else { "/" });
                let listed = json.kind() == Kind::Array;
                self.path.push_str(&if listed { index.to_string().into() } else { child.key() });
                self.add(child)?;
                self.path.truncate(parent);
            }
            return Ok(());
        }
        if !self.columns.contains_key(&self.path) {
            if self.cells.len() == MAX_COLUMNS {
                refuse!("its objects have over {MAX_COLUMNS} keys: each object should be one row");
            }
            self.columns.insert(self.path.clone(), self.cells.len());
            self.cells.push(String::new());
        }
        self.cells[self.columns[&self.path]] = match json.kind() {
            Kind::Null => "null".into(),
            Kind::Number(number) => cell::unambiguous(number),
            _ => json.text().map_or(json.source().into(), Into::into),
        };
        Ok(())
    }
}
