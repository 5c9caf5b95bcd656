//! Looking back: what the page and the reports gather from a state folder.

mod close_up;
mod inbox;
mod period;
mod recording;
mod similar;
#[cfg(test)]
mod tests;
mod week;

pub use close_up::CloseUp;
pub use inbox::{Category, Entry, Filter, Inbox};
pub use period::parse_time;
pub use recording::{Counts, Overview, Recorded, Recording};
pub use similar::similar;
pub use week::{Noisy, Week};

/// Rows in a chart: about one for every two pixels.
pub const POINTS: usize = 360;

/// Tells the names that contain all words of a search, in any letter case.
pub struct Search(Vec<String>);

impl Search {
    pub fn new(words: &str) -> Self {
        Self(words.to_lowercase().split_whitespace().map(String::from).collect())
    }

    pub fn finds(&self, name: &str) -> bool {
        if self.0.is_empty() {
            return true;
        }
        let name = name.to_lowercase();
        self.0.iter().all(|word| name.contains(word))
    }
}
