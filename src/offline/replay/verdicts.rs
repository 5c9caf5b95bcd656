//! A replay's verdicts as CSV.

use std::io::{self, Write};
use std::ops::Range;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::{self, JoinHandle};

use crate::engine::{Priority, Reading, Time, Verdict};
use crate::ingest::file::CsvWriter;

/// Rows go to the thread that writes them this many at a time, and so many lots may wait for it.
const LOT_ROWS: usize = 2_048;
const WAITING_LOTS: usize = 32;

/// Writes verdicts as CSV, a row for each reading.
pub struct VerdictWriter<W: Write>(CsvWriter<W>);

impl<W: Write> VerdictWriter<W> {
    /// Writes the header.
    pub fn new(out: W) -> io::Result<Self> {
        let mut csv = CsvWriter::new(out);
        csv.text_row(
            "time asset score anomaly alarm sensor_fault drift cause severity priority call wear"
                .split(' '),
        )?;
        Ok(Self(csv))
    }

    /// Writes one reading's row.
    pub fn write(&mut self, reading: &Reading<'_>, verdict: &Verdict) -> io::Result<()> {
        self.write_row(reading.time, reading.asset, verdict)
    }

    fn write_row(&mut self, time: Time, asset: &str, verdict: &Verdict) -> io::Result<()> {
        let Verdict {
            score,
            severity,
            anomaly,
            alarm,
            sensor_fault,
            drift,
            priority,
            call,
            wear,
            cause,
        } = verdict;
        self.0.value(time).text(asset).number(score.unwrap_or(f32::NAN));
        self.0.flag(*anomaly).flag(*alarm).flag(*sensor_fault).flag(*drift);
        self.0.text(cause.as_deref().unwrap_or_default());
        self.0.number(score.map_or(f32::NAN, |_| *severity));
        self.0.text(priority.map_or("", Priority::as_str)).flag(*call);
        self.0.number(score.map_or(f32::NAN, |_| *wear)).end_row()
    }

    /// Writes what is buffered.
    pub fn finish(self) -> io::Result<()> {
        self.0.finish().map(drop)
    }
}

/// A [`VerdictWriter`] on a thread of its own, which takes that work from the one that scores.
pub struct VerdictThread {
    lot: Lot,
    sender: SyncSender<Lot>,
    /// `None` once it has failed.
    thread: Option<JoinHandle<io::Result<()>>>,
}

#[derive(Default)]
struct Lot {
    assets: String,
    rows: Vec<(Time, Range<usize>, Verdict)>,
}

impl VerdictThread {
    /// Starts the thread, which writes the header.
    pub fn start(out: impl Write + Send + 'static) -> Self {
        let (sender, lots) = sync_channel(WAITING_LOTS);
        let thread = thread::spawn(move || {
            let mut writer = VerdictWriter::new(out)?;
            for Lot { assets, rows } in lots {
                for (time, asset, verdict) in rows {
                    writer.write_row(time, &assets[asset], &verdict)?;
                }
            }
            writer.finish()
        });
        Self { lot: Lot::default(), sender, thread: Some(thread) }
    }

    /// Adds one reading's row. An error is that of some earlier row.
    pub fn write(&mut self, reading: &Reading<'_>, verdict: Verdict) -> io::Result<()> {
        let Lot { assets, rows } = &mut self.lot;
        assets.push_str(reading.asset);
        rows.push((reading.time, assets.len() - reading.asset.len()..assets.len(), verdict));
        if rows.len() >= LOT_ROWS && self.sender.send(std::mem::take(&mut self.lot)).is_err() {
            return join(self.thread.take());
        }
        Ok(())
    }

    /// Waits until all is written.
    pub fn finish(self) -> io::Result<()> {
        // A thread that takes no more has an error to tell.
        let _ = self.sender.send(self.lot);
        drop(self.sender);
        join(self.thread)
    }
}

fn join(thread: Option<JoinHandle<io::Result<()>>>) -> io::Result<()> {
    let ended = thread.ok_or(io::ErrorKind::BrokenPipe)?.join();
    ended.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
