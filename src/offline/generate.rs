//! Small labelled sets that show what isolation can and cannot do.

use std::io::{self, Write};
use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use crate::engine::Time;
use crate::ingest::file::CsvWriter;
pub use crate::numeric::normal;

/// The ordinary rows of each set.
const ORDINARY: usize = 3_000;
/// The pump's first reading: the start of 2025, in microseconds.
const PUMP_START: i64 = 1_735_689_600_000_000;

/// A generated set.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Set {
    /// One round cluster, with outliers scattered around it
    Cluster,
    /// The same cluster, with its outliers all in one clump
    Clump,
    /// Three clusters of different density, with outliers just outside the densest
    Densities,
    /// 50 features, of which the outliers differ in the first 5
    Irrelevant,
    /// A pump, a reading a minute, that ends with a leak: too little pressure for its flow
    Pump,
}

impl Set {
    /// Writes 3,000 ordinary rows and `outliers` others as CSV, with a `label` column.
    pub fn write(self, outliers: usize, seed: u64, out: impl Write) -> io::Result<()> {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut labels: Vec<bool> = (0..ORDINARY + outliers).map(|row| row >= ORDINARY).collect();
        let numbered = |features| (1..=features).map(|n| format!("x{n}")).collect();
        let tags: Vec<String> = match self {
            Self::Pump => ["flow", "pressure", "current", "vibration"].map(str::to_owned).into(),
            Self::Irrelevant => numbered(50),
            Self::Cluster | Self::Clump | Self::Densities => numbered(2),
        };
        let mut csv = CsvWriter::new(out);
        if self == Self::Pump {
            csv.text("time");
        } else {
            labels.shuffle(&mut random);
        }
        csv.text_row(tags.iter().map(String::as_str).chain(["label"]))?;
        for (minute, outlier) in (0..).zip(labels) {
            if self == Self::Pump {
                csv.value(Time::from_micros(PUMP_START) + Duration::from_mins(minute));
            }
            let mut row: Vec<f32> = tags.iter().map(|_| normal(&mut random)).collect();
            self.shape(&mut row, outlier, &mut random);
            for value in row {
                csv.number((value * 1e4).round() / 1e4);
            }
            csv.flag(outlier).end_row()?;
        }
        csv.finish().map(drop)
    }

    /// Turns a row of standard normal values into one of this set.
    fn shape(self, row: &mut [f32], outlier: bool, random: &mut Xoshiro256PlusPlus) {
        let mut place = |[x, y]: [f32; 2], spread: f32| {
            (row[0], row[1]) = (x + spread * row[0], y + spread * row[1]);
        };
        let (sine, cosine) = random.random_range(0.0..std::f32::consts::TAU).sin_cos();
        let around = |radius: f32| [radius * cosine, radius * sine];
        match (self, outlier) {
            (Self::Cluster, true) => place(around(random.random_range(6.0..14.0)), 0.0),
            (Self::Clump, true) => place([6.0, 0.0], 0.1),
            (Self::Densities, true) => place(around(random.random_range(0.8..1.5)), 0.0),
            (Self::Densities, false) => {
                let clusters = [([0.0, 0.0], 0.1), ([-6.0, -5.0], 0.7), ([8.0, 7.0], 2.0)];
                let (centre, spread) = clusters[random.random_range(0..clusters.len())];
                place(centre, spread);
            }
            (Self::Irrelevant, true) => {
                row[..5].iter_mut().for_each(|value| *value = 3.0f32.copysign(*value));
            }
            (Self::Pump, _) => {
                let (load, leak) = (row[0], f32::from(outlier));
                row[0] = 120.0 + 5.0 * load;
                row[1] = 4.0 + 0.2 * load + 0.02 * row[1] - 0.2 * leak;
                row[2] = 18.0 + 0.8 * load + 0.2 * row[2];
                row[3] = 2.5 + 0.15 * row[3];
            }
            (Self::Cluster | Self::Clump | Self::Irrelevant, false) => {}
        }
    }
}
