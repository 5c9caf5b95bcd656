//! A payload as text, and the payloads that are text but not JSON.

use std::borrow::Cow;

use super::context::{Context, Stop};
use super::keys::RECEIVER;
use super::route::Dialect;
use super::vocabulary::Role;
use super::{delimited, influx};
use crate::ingest::batch::Style;
use crate::ingest::text::quality::Quality;
use crate::ingest::text::stamp::{DateOrder, Stamp};
use crate::ingest::{PassedOver, Rejection};

/// A payload's text, without a byte-order mark or the rest of a C buffer.
pub(super) fn text_of(payload: &[u8]) -> Result<Cow<'_, str>, Stop> {
    let start = payload.strip_prefix(b"\xef\xbb\xbf").unwrap_or(payload).trim_ascii();
    let is_json = matches!(start, [b'{', b'"' | b' ' | b'\r' | b'\n', ..] | [b'[', b'{', ..]);
    let end = memchr::memchr(0, start)
        .filter(|&end| is_json || end > 0 && start[end..].iter().all(|&b| b == 0));
    let bytes = start[..end.unwrap_or(start.len())].trim_ascii_end();
    if payload.trim_ascii().is_empty() {
        return Err(PassedOver::Empty.into());
    }
    let text = str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed);
    // Latin-1 has the signs for degrees, squares, cubes and micro; logs have colour codes.
    let is_sign = |byte: &u8| byte.is_ascii() || b"\xb0\xb2\xb3\xb5".contains(byte);
    let is_control = |byte: &u8| byte.is_ascii_control() && !b"\t\r\n\x1b".contains(byte);
    if !is_json
        && (bytes.iter().any(is_control)
            || matches!(text, Cow::Owned(_)) && !bytes.iter().all(is_sign))
    {
        return Err(Rejection::Binary.into());
    }
    Ok(text)
}

/// Takes the quotes off a value, or off JSON that was encoded twice.
pub(super) fn unquote(text: &str) -> Cow<'_, str> {
    let inner = text.starts_with('"').then(|| serde_json::from_str::<String>(text).ok());
    inner.flatten().map_or(text.into(), Cow::Owned)
}

/// Whether text starts as an object or an array, and not as a log line such as `[D][probe]`.
pub(super) fn is_json(text: &str) -> bool {
    let inside = || text[1..].trim_start().bytes().next();
    text.starts_with('{')
        || text.starts_with('[') && !inside().is_some_and(|b| b.is_ascii_uppercase())
}

/// Decodes a plain value or Influx line protocol. Pairs and rows come back as JSON, so that one set
/// of rules finds their times, senders and qualities.
pub(super) fn decode(text: &str, context: &mut Context<'_>) -> Result<Option<String>, Stop> {
    if text.contains('=') && influx::decode(text, context) {
        return Ok(None);
    }
    let Context { route, vocabulary, batch, message, clock, .. } = context;
    let (asset, tag) = (&route.scalar.asset, &route.scalar.tag);
    let role = vocabulary.role_of_tag(tag);
    if !role.is_measurement(tag) || route.dialect == Dialect::Radio && RECEIVER.contains(&&**tag) {
        return Err(PassedOver::Metadata.into());
    }
    let value = vocabulary.value(tag, text);
    if value.is_none() || route.habits.sends_rows.get() {
        if text.starts_with('<') && text.contains('>') {
            return Err(Rejection::Xml.into());
        }
        if let Some(json) = delimited::pairs(text) {
            return Ok(Some(json));
        }
        if let Some(json) = delimited::rows(text, clock) {
            route.habits.sends_rows.set(true);
            return Ok(Some(json));
        }
        if value.is_none() && has_several_numbers(text) {
            return Err(Rejection::UnknownText.into());
        }
    }
    if let (Role::Quality(quality @ (Quality::Classic | Quality::Code)), Some(code)) = (role, value)
        && route.habits.is_code(quality, code)
    {
        return Err(PassedOver::Metadata.into());
    }
    if batch.style == Style::Record {
        batch.style = Style::Parts;
    }
    let (asset, tag) = (batch.name(asset), batch.name(tag));
    batch.push(asset, tag, message.arrived, value);
    Ok(None)
}

/// Whether text may hold measurements, unlike a status, an address or a date.
fn has_several_numbers(text: &str) -> bool {
    let words = text.split(|c: char| c.is_whitespace() || ",;|=#&".contains(c));
    let cores = words.map(|word| word.trim_matches(|c: char| !c.is_ascii_digit()));
    cores.filter(|core| core.parse::<f64>().is_ok()).nth(1).is_some()
        && Stamp::parse(text, Some(DateOrder::Dmy)).is_none()
}
