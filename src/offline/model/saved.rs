//! A model's file: a signature, a version, a checksum, and the model in postcard's format.

use super::{Error, Model, Rule, Scale, Schema};
use crate::detectors::Fitted;

/// The first bytes of every model's file.
pub const SIGNATURE: &[u8] = b"isowatch model\n";
/// Raised whenever a stored type changes.
pub(super) const VERSION: u32 = 2;

impl Model {
    /// The model as the bytes of a file.
    pub fn to_bytes(&self) -> Vec<u8> {
        let body = postcard::to_stdvec(self).expect("a model has only plain data");
        [SIGNATURE, &VERSION.to_le_bytes(), &checksum(&body), &body].concat()
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote, on any kind of machine.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        let rest = bytes.strip_prefix(SIGNATURE).ok_or(Error::NotAModel)?;
        let (version, rest) = rest.split_first_chunk().ok_or(Error::Damaged)?;
        let read = match u32::from_le_bytes(*version) {
            1 => from_format_1,
            VERSION => |body: &[u8]| postcard::from_bytes(body),
            other => return Err(Error::Version(other)),
        };
        match rest.split_first_chunk() {
            Some((sum, body)) if *sum == checksum(body) => read(body).map_err(|_| Error::Damaged),
            _ => Err(Error::Damaged),
        }
    }
}

/// Format 1 has no scale, and its training scores are the detector's own.
fn from_format_1(body: &[u8]) -> postcard::Result<Model> {
    let (schema, detector, training_scores, rule, threshold): (Schema, Fitted, Vec<f32>, _, _) =
        postcard::from_bytes(body)?;
    let limit = if rule == Rule::Far { threshold } else { detector.limit(&training_scores) };
    let scale = Scale::new(detector.kind(), limit, &training_scores);
    Ok(Model { schema, detector, training_scores, rule, threshold, scale })
}

fn checksum(bytes: &[u8]) -> [u8; 4] {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum().to_le_bytes()
}
