//! The assets of an outage, and which of them a route has been told of.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::has_passed;
use crate::engine::{Name, Time};

/// An asset that is silent together with others.
pub struct Silent {
    pub asset: Name,
    pub is_shelved: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Standing {
    Untold,
    Told,
    /// It was told, and has been sending again since this time.
    Back(Time),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Members(BTreeMap<Name, Standing>);

impl Members {
    /// Takes the assets that are `silent` now. One that has been back for `settle` is news again.
    /// One that is shelved does not join, but stays if it was told.
    pub fn follow(&mut self, silent: &[&Silent], settle: Duration, now: Time) {
        self.0.retain(|_, standing| match *standing {
            Standing::Untold => false,
            Standing::Told => {
                *standing = Standing::Back(now);
                true
            }
            Standing::Back(since) => !has_passed(settle, since, now),
        });
        for Silent { asset, is_shelved } in silent {
            if let Some(standing) = self.0.get_mut(asset) {
                *standing = Standing::Told;
            } else if !is_shelved {
                self.0.insert(asset.clone(), Standing::Untold);
            }
        }
    }

    /// Those that are silent, the untold first.
    pub fn silent(&self) -> Vec<&str> {
        let of = |wanted| self.0.iter().filter(move |&(_, &standing)| standing == wanted);
        of(Standing::Untold).chain(of(Standing::Told)).map(|(asset, _)| &**asset).collect()
    }

    pub fn has_untold(&self) -> bool {
        self.0.values().any(|&standing| standing == Standing::Untold)
    }

    pub fn tell(&mut self) {
        for standing in self.0.values_mut().filter(|standing| **standing == Standing::Untold) {
            *standing = Standing::Told;
        }
    }

    pub fn contains(&self, asset: &str) -> bool {
        self.0.contains_key(asset)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Takes an asset out, or keeps it under the name `to`.
    pub fn replace(&mut self, asset: &str, to: Option<&Name>) {
        let standing = self.0.remove(asset);
        self.0.extend(to.cloned().zip(standing));
    }
}
