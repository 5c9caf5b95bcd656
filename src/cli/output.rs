//! The files that commands write. None replaces anything but an earlier result of its own kind,
//! and that only once the new result is whole.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use tempfile::NamedTempFile;

/// More links in a row than this are a loop.
const MOST_LINKS: usize = 40;

/// A kind of result, and how an earlier one is known: by its first bytes or its extension.
pub struct Kind {
    name: &'static str,
    start: &'static [u8],
    extension: Option<&'static str>,
}

pub const REPORT: Kind =
    Kind { name: "a report", start: b"<!DOCTYPE html>", extension: Some("html") };
pub const MODEL: Kind =
    Kind { name: "a model", start: crate::offline::model::SIGNATURE, extension: Some("model") };
/// Readings come as JSON Lines too, so the extension tells nothing.
pub const ALARMS: Kind = Kind { name: "a list of alarms", start: b"{\"id\":", extension: None };

/// The files that one command reads, and those that it will write.
pub struct Files {
    taken: Vec<PathBuf>,
}

impl Files {
    /// The files of a command with these inputs, where `-` is standard input.
    pub fn reading<'a>(inputs: impl IntoIterator<Item = &'a PathBuf>) -> Self {
        let named = |path: &PathBuf| if *path == *"-" { "/dev/stdin".into() } else { path.clone() };
        Self { taken: inputs.into_iter().map(named).collect() }
    }

    /// Checks that a result may and can be written to `path`. Call it before the long work.
    pub fn output(&mut self, path: &Path, kind: &Kind) -> anyhow::Result<Output> {
        let mut output = Output { path: path.to_owned(), file: None };
        // A device or a pipe keeps nothing that could be lost.
        if fs::metadata(path).is_ok_and(|found| !found.is_file() && !found.is_dir()) {
            return Ok(output);
        }
        let file = resolve(path).with_context(|| output.failure())?;
        ensure!(
            !self.taken.iter().any(|other| is_same_file(other, &file)),
            "this command also reads or writes {}, which would be overwritten: choose another name",
            path.display()
        );
        ensure!(
            kind.may_replace(&file).with_context(|| output.failure())?,
            "{} is not {}, and would be overwritten: choose another name, or delete it",
            path.display(),
            kind.name
        );
        draft_beside(&file).with_context(|| output.failure())?;
        self.taken.push(file.clone());
        output.file = Some(file);
        Ok(output)
    }
}

impl Kind {
    fn may_replace(&self, file: &Path) -> io::Result<bool> {
        // Opening it for writing too refuses a file that its owner has protected.
        let present = match File::options().read(true).write(true).open(file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(true),
            opened => opened?,
        };
        let mut start = Vec::new();
        present.take(self.start.len() as u64).read_to_end(&mut start)?;
        let is_named_so = self.extension.is_some_and(|own| file.extension() == Some(own.as_ref()));
        Ok(start.is_empty() || start == self.start || is_named_so)
    }
}

/// A place for a result. Nothing there changes until it is saved.
pub struct Output {
    /// As the user spelled it.
    path: PathBuf,
    /// The file that it leads to; `None` for a device or a pipe.
    file: Option<PathBuf>,
}

impl Output {
    /// Writes the result beside its place, and then gives it its name in one step.
    pub fn save(self, content: &[u8]) -> anyhow::Result<()> {
        let save = || {
            let Some(file) = &self.file else { return fs::write(&self.path, content) };
            let mut draft = draft_beside(file)?;
            if let Ok(earlier) = fs::metadata(file) {
                draft.as_file().set_permissions(earlier.permissions())?;
            }
            draft.write_all(content)?;
            draft.as_file().sync_all()?;
            draft.persist(file)?;
            Ok(())
        };
        save().with_context(|| self.failure())
    }

    fn failure(&self) -> String {
        format!("cannot write {}", self.path.display())
    }
}

/// A new file with the usual permissions, which goes when it is dropped.
fn draft_beside(file: &Path) -> io::Result<NamedTempFile> {
    let folder = file.parent().ok_or(io::ErrorKind::IsADirectory)?;
    tempfile::Builder::new().prefix(".isowatch-").make_in(folder, |path| File::create_new(path))
}

/// The full path of a file that need not exist yet, with every link followed.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MOST_LINKS {
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
            return Err(io::ErrorKind::IsADirectory.into());
        };
        match fs::read_link(&path) {
            Ok(target) => path = folder.join(target),
            Err(_) => return Ok(folder.canonicalize()?.join(name)),
        }
    }
    Err(io::Error::other("its links form a loop"))
}

/// Whether `path` leads to `file`, by any spelling or link.
fn is_same_file(path: &Path, file: &Path) -> bool {
    #[cfg(unix)]
    if let (Ok(one), Ok(other)) = (fs::metadata(path), fs::metadata(file)) {
        use std::os::unix::fs::MetadataExt;
        return (one.dev(), one.ino()) == (other.dev(), other.ino());
    }
    resolve(path).is_ok_and(|path| path == file)
}
