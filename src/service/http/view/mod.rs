//! What the page and the API both show, fetched from the service and from its state folder.

pub mod alarm;
pub mod asset;
pub mod fleet;
pub mod health;
pub mod inbox;
pub mod messages;
pub mod period;

use std::path::Path;

use axum::http::StatusCode;
use tokio::sync::Semaphore;

use super::Failure;
use crate::service::Handle;

/// Further questions wait their turn, which bounds the memory that answers take.
static READERS: Semaphore = Semaphore::const_new(2);

/// Runs `read` on the state folder, on a thread that may wait for the disk.
pub async fn read<T: Send + 'static>(
    handle: &Handle,
    read: impl FnOnce(&Path) -> Result<T, Failure> + Send + 'static,
) -> Result<T, Failure> {
    let (turn, dir) = (READERS.acquire().await, handle.settings().state.dir.clone());
    let answer = tokio::task::spawn_blocking(move || (read(&dir), drop(turn)).0).await;
    answer.map_err(|cause| Failure::new(StatusCode::INTERNAL_SERVER_ERROR, cause))?
}
