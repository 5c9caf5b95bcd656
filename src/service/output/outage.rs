//! The one notice for assets that fell silent together, which must not flicker on a restart.

use crate::engine::{Engine, Name, Outage, Time};

/// The outage as it was last published.
pub struct Notice {
    outage: Outage,
    /// Assets of the last run's outage that have not been heard from, with their counts of readings.
    /// The engine finds them silent again only after listening for a while.
    carried: Vec<(Name, u64)>,
    /// Whether the engine's own outage has changed since.
    pub stale: bool,
}

impl Notice {
    /// Takes over the last run's notice.
    pub fn restore(outage: Outage, engine: &Engine) -> Self {
        let readings = |asset: &Name| Some((asset.clone(), engine.summary(asset)?.readings));
        Self { carried: outage.assets.iter().filter_map(readings).collect(), outage, stale: true }
    }

    pub fn outage(&self) -> &Outage {
        &self.outage
    }

    /// Catches up with the engine after its tick. Returns the notice if it has changed.
    pub fn update(&mut self, engine: &Engine, now: Time) -> Option<&Outage> {
        if !std::mem::take(&mut self.stale) && self.carried.is_empty() {
            return None;
        }
        self.carried.retain(|(asset, readings)| {
            engine.summary(asset).is_some_and(|now| now.readings == *readings && !now.silent)
        });
        let mut assets = engine.outage().assets;
        assets.extend(self.carried.iter().map(|(asset, _)| asset.clone()));
        assets.sort_unstable();
        assets.dedup();
        (assets != self.outage.assets).then(|| {
            self.outage = Outage { time: now, assets };
            &self.outage
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::{Limits, Reading, Tags};

    #[test]
    fn a_notice_stands_through_a_restart_until_its_assets_return() {
        let at = |second: i64| Time::from_micros(second * 1_000_000);
        let tags: Tags = ["flow".into()].into();
        let send = |engine: &mut Engine, second| {
            for asset in (0..20).map(|n| format!("fan{n}")) {
                let values = [second as f64];
                engine.handle_reading(&Reading::new(&asset, at(second), &tags, &values)).unwrap();
            }
        };
        let tick = |engine: &mut Engine, notice: &mut Notice, second| {
            engine.handle_tick(at(second));
            notice.stale = true;
            notice.update(engine, at(second)).map(|outage| outage.assets.len())
        };
        // Two engines, of which the second stands for learning that was saved before the outage.
        let [mut first, mut second] = [(); 2].map(|()| {
            let mut engine = Engine::new(Limits::default(), |_| Default::default());
            (0..30).for_each(|second| send(&mut engine, second));
            engine
        });
        let mut notice = Notice::restore(Outage::default(), &first);
        assert_eq!([40, 200].map(|now| tick(&mut first, &mut notice, now)), [None, Some(20)]);

        let mut notice = Notice::restore(notice.outage().clone(), &second);
        second.handle_reconnect(at(300));
        assert_eq!([301, 500].map(|now| tick(&mut second, &mut notice, now)), [None, None]);
        send(&mut second, 510);
        assert_eq!(tick(&mut second, &mut notice, 511), Some(0));
    }
}
