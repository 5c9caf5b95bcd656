//! The state folder: opening it safely, and moving assets between it and an engine.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use redb::{ConcurrencyMode, Database};
use serde::{Deserialize, Serialize};

use super::Error;
use super::tables::{self, Change, Table, commit, entries, visit};
use crate::engine::{Engine, Name, RestoreError};

/// The version of the folder's layout and tables. Format 2 only adds to format 1: more kinds of
/// record, and assets in their own format 2.
const FORMAT: u32 = 2;
const IDENTITY: &str = "identity.json";
const DATABASE: &str = "state.redb";
/// Values are written often and read once, so the cache needs to hold little but the trees' branches.
const CACHE_BYTES: usize = 1 << 20;
/// Assets imported in one transaction, which holds them all in memory.
const IMPORT_BATCH: usize = 100;

#[derive(Serialize, Deserialize)]
struct Identity {
    format: u32,
    #[serde(default)]
    instance: String,
}

/// An open state folder, which no other process can open meanwhile.
pub struct Store {
    dir: PathBuf,
    instance: String,
    /// `None` after a failed write: redb then refuses everything until it is opened again.
    database: Option<Database>,
    _lock: File,
}

impl Store {
    /// Opens the folder, creating it if need be. One that is damaged or newer is left untouched.
    pub fn open(dir: impl AsRef<Path>) -> Result<Self, Error> {
        let dir = dir.as_ref();
        let mut folder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        folder.recursive(true).create(dir).map_err(|e| failure(dir, e))?;
        let lock = File::create(dir.join("lock")).map_err(|e| failure(dir, e))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::InUse(dir.to_owned()),
            TryLockError::Error(error) => failure(dir, error),
        })?;
        if !dir.join(DATABASE).exists() {
            create(dir)?;
        }
        let Identity { format, instance } = identity(dir)?;
        let database = builder().set_check_integrity_on_open(true).open(dir.join(DATABASE));
        let database = Some(database.map_err(|e| failure(dir, e))?);
        if format < FORMAT {
            write_identity(dir, &instance).map_err(|e| failure(dir, e))?;
        }
        Ok(Self { dir: dir.to_owned(), instance, database, _lock: lock })
    }

    /// The folder.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The random id that the folder was given when it was created.
    pub fn instance(&self) -> &str {
        &self.instance
    }

    /// All of a table, in the order of its keys.
    pub fn entries(&self, table: Table) -> Result<Vec<(Name, Vec<u8>)>, Error> {
        entries(self.database()?, table).map_err(|e| failure(&self.dir, e))
    }

    /// Like [`entries`](Self::entries), also while another process has the folder open.
    pub(super) fn peek(dir: &Path, table: Table) -> Result<Vec<(Name, Vec<u8>)>, Error> {
        if !dir.join(DATABASE).exists() {
            return Err(Error::Missing(dir.to_owned()));
        }
        identity(dir)?;
        match builder().set_check_integrity_on_open(true).open_read_only(dir.join(DATABASE)) {
            Ok(database) => entries(&database, table).map_err(|e| failure(dir, e)),
            // The service crashed, and only a writer can recover from that.
            Err(redb::DatabaseError::RepairAborted) => Self::open(dir)?.entries(table),
            Err(error) => Err(failure(dir, error)),
        }
    }

    /// Makes all of the changes durable, or none.
    pub fn write<'a>(
        &mut self,
        changes: impl IntoIterator<Item = &'a Change>,
    ) -> Result<(), Error> {
        let database = match self.database.take() {
            Some(database) => database,
            None => builder().open(self.dir.join(DATABASE)).map_err(|e| failure(&self.dir, e))?,
        };
        commit(&database, changes).map_err(|e| failure(&self.dir, e))?;
        self.database = Some(database);
        Ok(())
    }

    /// Gives `engine` every stored asset.
    pub fn restore(&self, engine: &mut Engine) -> Result<(), Error> {
        let mut alarms: foldhash::HashMap<_, _> =
            self.entries(Table::Alarms)?.into_iter().collect();
        let mut restore = |asset: &str, saved: Option<&[u8]>, alarms: Option<Vec<u8>>| {
            engine.restore(asset, saved, alarms.as_deref()).map_err(|error| match error {
                RestoreError::Newer(format) => Error::Newer(self.dir.clone(), format.into()),
                RestoreError::Damaged => {
                    Error::Damaged(self.dir.clone(), format!("asset {asset:?}"))
                }
            })
        };
        let mut restored = Ok(());
        visit(self.database()?, Table::Learning, |asset, saved| {
            if restored.is_ok() {
                restored = restore(asset, Some(saved), alarms.remove(asset));
            }
        })
        .map_err(|e| failure(&self.dir, e))?;
        restored?;
        alarms.into_iter().try_for_each(|(asset, alarms)| restore(&asset, None, Some(alarms)))
    }

    /// Stores every asset of `engine`, in place of those of the same name.
    pub fn import(&mut self, engine: &Engine) -> Result<(), Error> {
        let announced: foldhash::HashMap<_, _> = self.entries(Table::Alarms)?.into_iter().collect();
        for assets in engine.assets().collect::<Vec<_>>().chunks(IMPORT_BATCH) {
            let mut changes = Vec::new();
            for &asset in assets {
                let change = |table, value| Change { table, key: asset.clone(), value };
                changes.push(change(Table::Learning, engine.save(asset)));
                let alarmed = engine.summary(asset).is_some_and(|s| !s.alarms.alarms.is_empty());
                if alarmed || announced.contains_key(asset) {
                    changes.push(change(Table::Alarms, engine.save_alarms(asset)));
                }
            }
            self.write(&changes)?;
        }
        Ok(())
    }

    fn database(&self) -> Result<&Database, Error> {
        self.database.as_ref().ok_or_else(|| failure(&self.dir, redb::Error::PreviousIo))
    }
}

fn builder() -> redb::Builder {
    let mut builder = Database::builder();
    builder.set_cache_size(CACHE_BYTES).set_concurrency_mode(ConcurrencyMode::SingleWriter);
    builder
}

/// Fills a new folder. The database gets its name last, so one that has its name is whole.
fn create(dir: &Path) -> Result<(), Error> {
    if dir.join(IDENTITY).exists() {
        identity(dir)?;
    }
    let fill = || -> Result<(), redb::Error> {
        let draft = dir.join("draft");
        if !dir.join(IDENTITY).exists() {
            write_identity(dir, &format!("{:012x}", rand::random::<u64>() >> 16))?;
        }
        File::create(&draft)?;
        // A folder that the user made may be open to others.
        #[cfg(unix)]
        fs::set_permissions(&draft, std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
        let database = builder().create(&draft)?;
        tables::create(&database)?;
        database.close()?;
        fs::rename(&draft, dir.join(DATABASE))?;
        #[cfg(unix)]
        File::open(dir)?.sync_all()?;
        Ok(())
    };
    fill().map_err(|e| failure(dir, e))
}

fn write_identity(dir: &Path, instance: &str) -> io::Result<()> {
    let (draft, instance) = (dir.join("draft"), instance.to_owned());
    let mut file = File::create(&draft)?;
    writeln!(file, "{}", serde_json::json!(Identity { format: FORMAT, instance }))?;
    file.sync_all()?;
    fs::rename(&draft, dir.join(IDENTITY))
}

fn identity(dir: &Path) -> Result<Identity, Error> {
    let damaged = |cause: String| Error::Damaged(dir.to_owned(), format!("{IDENTITY}: {cause}"));
    let text = fs::read(dir.join(IDENTITY)).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => damaged("missing".to_owned()),
        _ => failure(dir, error),
    })?;
    let identity: Identity = serde_json::from_slice(&text).map_err(|e| damaged(e.to_string()))?;
    if identity.format > FORMAT {
        return Err(Error::Newer(dir.to_owned(), identity.format));
    }
    Ok(identity)
}

fn failure(dir: &Path, error: impl Into<redb::Error>) -> Error {
    use io::ErrorKind::{InvalidData, UnexpectedEof};
    let dir = dir.to_owned();
    match error.into() {
        redb::Error::DatabaseAlreadyOpen => Error::InUse(dir),
        redb::Error::Io(cause) if !matches!(cause.kind(), InvalidData | UnexpectedEof) => {
            Error::Io(dir, cause.to_string())
        }
        cause @ redb::Error::PreviousIo => Error::Io(dir, cause.to_string()),
        cause => Error::Damaged(dir, cause.to_string()),
    }
}
