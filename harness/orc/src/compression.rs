//! ORC's framing of compressed data: chunks, each with a three-byte header and compressed on its own.

use std::borrow::Cow;
use std::cell::RefCell;

use anyhow::{Context, Result, bail, ensure};
use libdeflater::CompressionLvl;

use crate::proto::CompressionKind;

/// The most that one chunk of ours holds. Readers allocate this much for every stream that they open.
pub const BLOCK: usize = 64 * 1024;
/// The most that a chunk's header can express.
pub const LARGEST_BLOCK: usize = (1 << 23) - 1;
const HEADER: usize = 3;
/// Shorter chunks are stored as they are: a codec's set-up costs far more than the few bytes it could save.
const WORTH_COMPRESSING: usize = 128;
/// Encoded streams hold few long matches: level 6 takes half as long again, and saves well under 1%. zlib-rs at
/// level 1 is a little faster, but gives larger files than Apache's C++ writer.
const DEFLATE_LEVEL: CompressionLvl = match CompressionLvl::new(1) {
    Ok(level) => level,
    Err(_) => unreachable!(),
};
const ZSTD_LEVEL: i32 = 1;

/// Making these takes longer than coding a small stream, so each thread keeps its own.
#[derive(Default)]
struct Codecs {
    deflate: Option<libdeflater::Compressor>,
    inflate: Option<libdeflater::Decompressor>,
    snappy: Option<snap::raw::Encoder>,
    zstd: zstd::bulk::Compressor<'static>,
    unzstd: zstd::bulk::Decompressor<'static>,
    buffer: Vec<u8>,
}

thread_local! {
    static CODECS: RefCell<Codecs> = RefCell::default();
}

impl Codecs {
    fn compress(&mut self, codec: CompressionKind, block: &[u8]) -> Result<&[u8]> {
        let buffer = at_least(&mut self.buffer, 2 * BLOCK);
        let length = match codec {
            CompressionKind::Zlib => {
                let new = || libdeflater::Compressor::new(DEFLATE_LEVEL);
                self.deflate.get_or_insert_with(new).deflate_compress(block, buffer)?
            }
            CompressionKind::Snappy => {
                self.snappy.get_or_insert_with(snap::raw::Encoder::new).compress(block, buffer)?
            }
            CompressionKind::Lz4 => lz4_flex::block::compress_into(block, buffer).map_err(anyhow::Error::msg)?,
            CompressionKind::Zstd => self.zstd.context_mut().compress(buffer, block, ZSTD_LEVEL).map_err(zstd_error)?,
            CompressionKind::None | CompressionKind::Lzo => bail!("cannot compress with {}", codec.as_str_name()),
        };
        Ok(&buffer[..length])
    }

    fn decompress(&mut self, codec: CompressionKind, block_size: usize, chunk: &[u8]) -> Result<&[u8]> {
        let buffer = at_least(&mut self.buffer, block_size);
        let length = match codec {
            CompressionKind::Zlib => self.inflate.get_or_insert_default().deflate_decompress(chunk, buffer)?,
            CompressionKind::Snappy => snap::raw::Decoder::new().decompress(chunk, buffer)?,
            CompressionKind::Lz4 => lz4_flex::block::decompress_into(chunk, buffer).map_err(anyhow::Error::msg)?,
            CompressionKind::Zstd => self.unzstd.decompress_to_buffer(chunk, buffer)?,
            CompressionKind::Lzo => {
                let block = lzokay_native::decompress_all(chunk, None)?;
                buffer.get_mut(..block.len()).context("the chunk is too long")?.copy_from_slice(&block);
                block.len()
            }
            CompressionKind::None => bail!("an uncompressed file has no chunks"),
        };
        Ok(&buffer[..length])
    }
}

fn zstd_error(code: usize) -> anyhow::Error {
    anyhow::Error::msg(zstd::zstd_safe::get_error_name(code))
}

fn at_least(buffer: &mut Vec<u8>, length: usize) -> &mut [u8] {
    if buffer.len() < length {
        buffer.resize(length, 0);
    }
    buffer
}

fn push_chunk(chunk: &[u8], original: bool, out: &mut Vec<u8>) {
    let header = chunk.len() << 1 | usize::from(original);
    out.reserve(HEADER + chunk.len());
    out.extend_from_slice(&header.to_le_bytes()[..HEADER]);
    out.extend_from_slice(chunk);
}

/// Appends `data` to `out` as it lies in a file with this codec.
pub fn compress(codec: CompressionKind, data: &[u8], out: &mut Vec<u8>) -> Result<()> {
    if codec == CompressionKind::None || data.len() < WORTH_COMPRESSING {
        store(codec, data, out);
        return Ok(());
    }
    CODECS.with_borrow_mut(|codecs| {
        for block in data.chunks(BLOCK) {
            match codecs.compress(codec, block)? {
                compressed if compressed.len() < block.len() => push_chunk(compressed, false, out),
                _ => push_chunk(block, true, out),
            }
        }
        Ok(())
    })
}

/// Appends `data` to `out` in the framing of this codec, without compressing it.
pub fn store(codec: CompressionKind, data: &[u8], out: &mut Vec<u8>) {
    match codec {
        CompressionKind::None => out.extend_from_slice(data),
        _ => data.chunks(BLOCK).for_each(|block| push_chunk(block, true, out)),
    }
}

/// Whether the stream's first chunk needs its codec to be read.
pub fn starts_compressed(codec: CompressionKind, stream: &[u8]) -> bool {
    codec != CompressionKind::None && stream.first().is_some_and(|header| header & 1 == 0)
}

/// The content of a whole stream.
pub fn decompress(codec: CompressionKind, block_size: usize, mut stream: &[u8]) -> Result<Cow<'_, [u8]>> {
    /// Far above any footer or integer stream, and low enough that a damaged one cannot exhaust memory.
    const LIMIT: usize = 1 << 30;
    if codec == CompressionKind::None {
        return Ok(stream.into());
    }
    let mut out = Vec::new();
    while !stream.is_empty() {
        let (&[a, b, c], rest) = stream.split_first_chunk().context("a chunk's header is cut short")?;
        let header = u32::from_le_bytes([a, b, c, 0]) as usize;
        let (chunk, rest) = rest.split_at_checked(header >> 1).context("a chunk is cut short")?;
        if header & 1 == 1 {
            out.extend_from_slice(chunk);
        } else {
            CODECS.with_borrow_mut(|codecs| {
                codecs.decompress(codec, block_size, chunk).map(|block| out.extend_from_slice(block))
            })?;
        }
        ensure!(out.len() <= LIMIT, "a stream expands to more than 1 GiB");
        stream = rest;
    }
    Ok(out.into())
}
