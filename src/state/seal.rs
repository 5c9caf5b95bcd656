//! The envelope of every stored value.
//!
//! SQLite has no checksums, and finds its rows only while its trees are whole. So each value carries
//! a checksum and says what it is: it can be checked, and found again in the ruins of its file.
//!
//! The bytes are [`MARK`], the CRC-32 and the length of the rest, a [`Heading`] in postcard, and the value.

use serde::{Deserialize, Serialize};

use super::database::PAGE_BYTES;

/// No text holds the first byte. The last is the envelope's version.
pub const MARK: [u8; 4] = *b"\xf7iw\x01";

/// What a value is, and where it belongs.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Heading<'a> {
    /// The number of its table or tier.
    pub kind: u8,
    pub key: &'a str,
    /// The asset and the times that it can be selected by, in microseconds.
    pub asset: Option<&'a str>,
    pub span: Option<[i64; 2]>,
    /// Further facts that it can be selected by.
    pub marks: Option<u8>,
    /// When it was written, which tells the newest of several copies.
    pub written: i64,
}

pub fn seal(heading: &Heading<'_>, value: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(value.len() + 128);
    bytes.extend(MARK);
    bytes.extend([0; 8]);
    let mut bytes = postcard::to_extend(heading, bytes).expect("a heading is plain data");
    bytes.extend_from_slice(value);
    let (head, body) = bytes.split_at_mut(12);
    head[4..8].copy_from_slice(&crc32fast::hash(body).to_le_bytes());
    head[8..].copy_from_slice(&(body.len() as u32).to_le_bytes());
    bytes
}

/// The length of the envelope that `bytes` start with, as it states that itself.
pub fn length(bytes: &[u8]) -> Option<usize> {
    (u32::from_le_bytes(*bytes.get(8..)?.first_chunk()?) as usize).checked_add(12)
}

/// The heading and the value that `bytes` start with, if they are whole.
pub fn unseal(bytes: &[u8]) -> Option<(Heading<'_>, &[u8])> {
    let checksum = bytes.strip_prefix(&MARK)?.first_chunk()?;
    let body = bytes.get(12..length(bytes)?)?;
    if crc32fast::hash(body).to_le_bytes() != *checksum {
        return None;
    }
    postcard::take_from_bytes(body).ok()
}

/// Like [`unseal`], but first puts right one flipped bit in a small value, such as a judgement. At
/// that size no two single flips give the same CRC-32, so the bit that fits is the one.
pub fn unseal_mending(bytes: &mut [u8]) -> Option<(Heading<'_>, &[u8])> {
    if bytes.len() <= PAGE_BYTES && unseal(bytes).is_none() {
        for bit in 0..8 * bytes.len() {
            bytes[bit / 8] ^= 1 << (bit % 8);
            if unseal(bytes).is_some() {
                break;
            }
            bytes[bit / 8] ^= 1 << (bit % 8);
        }
    }
    unseal(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_one_flipped_bit_is_seen_and_mended() {
        let sealed = seal(&Heading { key: "pump", ..Heading::default() }, b"worn bearing");
        for bit in 0..8 * sealed.len() {
            let mut damaged = sealed.clone();
            damaged[bit / 8] ^= 1 << (bit % 8);
            assert!(unseal(&damaged).is_none(), "{bit}");
            let (heading, value) = unseal_mending(&mut damaged).unwrap();
            assert_eq!((heading.key, value), ("pump", &b"worn bearing"[..]));
        }
    }
}
