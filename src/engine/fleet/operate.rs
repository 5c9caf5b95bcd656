//! What operators do to the engine's assets.

use super::Engine;
use crate::engine::{Alarm, Command, CommandError, Event, Time};

impl Engine {
    /// Carries out a command. Poll for events and jobs, and save the asset to make it durable.
    pub fn handle_command(
        &mut self,
        asset: &str,
        command: Command,
        now: Time,
    ) -> Result<(), CommandError> {
        let seat = self.assets.get_mut(asset).ok_or(CommandError::UnknownAsset)?;
        if command != Command::Forget {
            return seat.handle_command(command, now, &mut self.out);
        }
        let ids = seat.book.patterns.list.iter().map(|pattern| pattern.known.id);
        self.out.events.extend(ids.map(|id| Event::PatternWithdrawn(asset.into(), id)));
        self.out.events.push_back(Event::AssetForgotten(asset.into()));
        self.release(asset);
        Ok(())
    }

    /// The ids of the alarms that a command would concern. One that acts on the whole asset
    /// concerns those that are active.
    pub fn alarms_meant(&self, asset: &str, command: &Command) -> Vec<u64> {
        self.assets.get(asset).map(|seat| seat.book.meant_by(command)).unwrap_or_default()
    }

    /// Reminds an asset of an alarm that ended at `end`, so that the next command can name it
    /// although the asset holds only its last 32.
    pub fn recall(&mut self, asset: &str, alarm: Alarm, end: Time) {
        if let Some(seat) = self.assets.get_mut(asset) {
            seat.book.recall(alarm, end);
        }
    }
}
