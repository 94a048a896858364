//! Gzip in pieces. Each piece is compressed once and ends on a byte, so any sequence of them is one gzip member.

use flate2::{Compress, Compression, Crc, FlushCompress};
use parking_lot::Mutex;

const GZIP_HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];
/// An empty final block.
const LAST_BLOCK: [u8; 2] = [3, 0];
/// The fastest level that builds Huffman tables.
const LEVEL: u32 = 2;

/// A compressor is some 300 KiB to set up, so one is kept between uses.
static SPARE: Mutex<Option<Compress>> = Mutex::new(None);

#[derive(Default)]
pub struct Deflated {
    blocks: Vec<u8>,
    crc: Crc,
}

impl Deflated {
    pub fn of(plain: &[u8]) -> Self {
        let mut piece = Self::default();
        if plain.is_empty() {
            return piece;
        }
        let spare = SPARE.lock().take();
        let mut compress = spare.unwrap_or_else(|| Compress::new(Compression::new(LEVEL), false));
        compress.reset();
        // With room for the worst case, one call takes all the input and cannot fail.
        piece.blocks.reserve(plain.len() + plain.len() / 8 + 128);
        let done = compress.compress_vec(plain, &mut piece.blocks, FlushCompress::Sync);
        assert!(
            done.is_ok() && compress.total_in() == plain.len() as u64,
            "deflate outgrew its bound"
        );
        *SPARE.lock() = Some(compress);
        piece.crc.update(plain);
        piece
    }

    pub fn append(&mut self, next: &Self) {
        self.blocks.extend_from_slice(&next.blocks);
        self.crc.combine(&next.crc);
    }

    /// The size before compression.
    pub fn plain_len(&self) -> usize {
        self.crc.amount() as usize
    }

    pub fn write_gzip(pieces: &[&Self], out: &mut Vec<u8>) {
        out.reserve(pieces.iter().map(|piece| piece.blocks.len()).sum::<usize>() + 20);
        out.extend(GZIP_HEADER);
        let mut crc = Crc::new();
        for piece in pieces {
            out.extend_from_slice(&piece.blocks);
            crc.combine(&piece.crc);
        }
        out.extend(LAST_BLOCK);
        out.extend(crc.sum().to_le_bytes());
        out.extend(crc.amount().to_le_bytes());
    }
}
