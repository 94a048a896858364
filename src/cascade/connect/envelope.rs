//! Connect's framing: a flag byte, a big-endian length, and the payload.

use std::io::Read;

use bytes::{Buf, Bytes, BytesMut};
use serde::Deserialize;

use super::error::{Error, ErrorBody};
use super::gzip::Deflated;

/// The limit for a frame, an inflated frame and a unary reply.
pub const MAX_MESSAGE: usize = 16 << 20;
const HEADER: usize = 5;
const GZIP: u8 = 1;
const END_OF_STREAM: u8 = 2;

#[derive(Debug, PartialEq)]
pub enum Envelope {
    Message(Bytes),
    End,
}

/// One gzip envelope that holds `pieces` in order.
pub fn wrap(pieces: &[&Deflated]) -> Vec<u8> {
    let mut body = vec![GZIP, 0, 0, 0, 0];
    Deflated::write_gzip(pieces, &mut body);
    let length = (body.len() - HEADER) as u32;
    body[1..HEADER].copy_from_slice(&length.to_be_bytes());
    body
}

/// Removes the first envelope from `buffer`, if all of it is there.
pub fn take(buffer: &mut BytesMut) -> Result<Option<Envelope>, Error> {
    let Some(&[flags, a, b, c, d]) = buffer.first_chunk() else {
        return Ok(None);
    };
    let length = u32::from_be_bytes([a, b, c, d]) as usize;
    if flags & !(GZIP | END_OF_STREAM) != 0 {
        return Err(Error::Broken("the reply is not a Connect stream".into()));
    }
    if length > MAX_MESSAGE {
        return Err(too_large());
    }
    if buffer.len() < HEADER + length {
        return Ok(None);
    }
    buffer.advance(HEADER);
    let mut payload = buffer.split_to(length).freeze();
    if flags & GZIP != 0 && length > 0 {
        payload = inflate(&payload)?;
    }
    if flags & END_OF_STREAM == 0 {
        Ok(Some(Envelope::Message(payload)))
    } else {
        trailer(&payload).map(Some)
    }
}

fn inflate(payload: &[u8]) -> Result<Bytes, Error> {
    let mut plain = Vec::new();
    let mut reader = flate2::bufread::GzDecoder::new(payload).take(MAX_MESSAGE as u64 + 1);
    reader
        .read_to_end(&mut plain)
        .map_err(|error| Error::Broken(format!("a frame is not valid gzip: {error}")))?;
    if plain.len() > MAX_MESSAGE {
        Err(too_large())
    } else {
        Ok(plain.into())
    }
}

fn trailer(payload: &[u8]) -> Result<Envelope, Error> {
    #[derive(Deserialize)]
    struct Trailer {
        error: Option<ErrorBody>,
    }
    match serde_json::from_slice(if payload.is_empty() { b"{}" } else { payload }) {
        Ok(Trailer { error: None }) => Ok(Envelope::End),
        Ok(Trailer {
            error: Some(ErrorBody { code, message }),
        }) => Err(Error::Refused {
            status: 200,
            code,
            message,
        }),
        Err(_) => Err(Error::Broken(
            "the end of the stream is not valid JSON".into(),
        )),
    }
}

fn too_large() -> Error {
    Error::Broken("a frame is larger than 16 MiB".into())
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn pieces_come_back_as_one_message_at_any_split(pieces in vec(vec(any::<u8>(), 0..200), 0..4), size in 1..40usize) {
            let deflated: Vec<_> = pieces.iter().map(|piece| Deflated::of(piece)).collect();
            let wire = wrap(&deflated.iter().collect::<Vec<_>>()).repeat(2);
            let (mut buffer, mut got) = (BytesMut::new(), Vec::new());
            for chunk in wire.chunks(size) {
                buffer.extend_from_slice(chunk);
                got.extend(std::iter::from_fn(|| take(&mut buffer).unwrap()));
            }
            let message = || Envelope::Message(pieces.concat().into());
            prop_assert_eq!(got, [message(), message()]);
        }
    }
}
