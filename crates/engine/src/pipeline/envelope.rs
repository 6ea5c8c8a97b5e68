//! How a block is stored in staging: versioned, compressed, and checksummed or encrypted.
//!
//! | Format | Bytes |
//! |---|---|
//! | 1 | The version, the contents, and a checksum |
//! | 2 | The version, flags, the contents, and a checksum |
//! | 2, encrypted | The version, flags, a random nonce, and the contents under AES-256-GCM |
//!
//! A checksum is 16 bytes of BLAKE3. Like the cipher's tag, it also covers the block's name, so that
//! one block cannot stand in for another. Compressed contents are an LZ4 block after their size.

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use bytes::Bytes;
use cassmask_model::{secret::Secret, system::random};
use serde::{Deserialize, Serialize};

const VERSION: u8 = 2;
const COMPRESSED: u8 = 1;
const ENCRYPTED: u8 = 2;

const CHECKSUM_BYTES: usize = 16;
/// The most that a block is larger than its contents.
pub const OVERHEAD_BYTES: usize = 2 + NONCE_LEN + CHECKSUM_BYTES;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum BlockError {
    #[error("it is damaged")]
    Damaged,
    #[error("its format {0} is from a newer cassmask")]
    Newer(u8),
    #[error("the cipher does not work")]
    Cipher,
}

#[derive(Debug, Clone, Copy)]
pub struct BlockName<'a> {
    pub table: &'a str,
    pub number: u64,
}

impl BlockName<'_> {
    fn checksum(&self, body: &[u8]) -> blake3::Hash {
        blake3::Hasher::new()
            .update(body)
            .update(self.table.as_bytes())
            .update(&self.number.to_be_bytes())
            .finalize()
    }

    fn associated_data(&self, flags: u8) -> Aad<Vec<u8>> {
        let mut bytes = vec![VERSION, flags];
        bytes.extend(self.table.as_bytes());
        bytes.extend(self.number.to_be_bytes());
        Aad::from(bytes)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct BlockKey(#[serde(with = "hex")] [u8; 32]);

impl BlockKey {
    /// The key for one kind of `contents` in one staging table. It opens nothing else.
    pub fn derive(secret: &Secret, staging: &str, contents: &str) -> Self {
        Self(secret.derive(&["staging", staging, contents]))
    }

    fn cipher(&self) -> Result<LessSafeKey, BlockError> {
        let key = UnboundKey::new(&AES_256_GCM, &self.0).map_err(|_| BlockError::Cipher)?;
        Ok(LessSafeKey::new(key))
    }
}

/// Makes the block that holds `contents`. It is encrypted if there is a key.
pub fn seal(
    contents: Vec<u8>,
    name: BlockName<'_>,
    key: Option<&BlockKey>,
) -> Result<Vec<u8>, BlockError> {
    let compressed = lz4_flex::compress_prepend_size(&contents);
    let (mut flags, mut payload) = if compressed.len() < contents.len() {
        (COMPRESSED, compressed)
    } else {
        (0, contents)
    };

    let Some(key) = key else {
        let mut block = [&[VERSION, flags][..], &payload].concat();
        let checksum = name.checksum(&block);
        block.extend(&checksum.as_bytes()[..CHECKSUM_BYTES]);
        return Ok(block);
    };

    flags |= ENCRYPTED;
    let nonce_bytes: [u8; NONCE_LEN] = random();
    let nonce = Nonce::assume_unique_for_key(nonce_bytes);
    key.cipher()?
        .seal_in_place_append_tag(nonce, name.associated_data(flags), &mut payload)
        .map_err(|_| BlockError::Cipher)?;
    Ok([&[VERSION, flags][..], &nonce_bytes, &payload].concat())
}

/// The contents of a block. With a key, only a block that was encrypted with it opens.
pub fn open(
    block: &Bytes,
    name: BlockName<'_>,
    key: Option<&BlockKey>,
) -> Result<Bytes, BlockError> {
    let (flags, payload) = match (&block[..], key) {
        ([version, ..], _) if *version > VERSION => return Err(BlockError::Newer(*version)),
        ([1, ..], None) => (0, verify_checksum(block, name, 1)?),
        ([VERSION, flags, ..], None) => (*flags, verify_checksum(block, name, 2)?),
        ([VERSION, flags, rest @ ..], Some(key)) => (*flags, decrypt(rest, *flags, name, key)?),
        _ => return Err(BlockError::Damaged),
    };

    if flags & COMPRESSED == 0 {
        return Ok(payload);
    }
    let contents = lz4_flex::decompress_size_prepended(&payload);
    contents.map(Bytes::from).map_err(|_| BlockError::Damaged)
}

fn verify_checksum(
    block: &Bytes,
    name: BlockName<'_>,
    header_bytes: usize,
) -> Result<Bytes, BlockError> {
    let (body, checksum) = block
        .split_last_chunk::<CHECKSUM_BYTES>()
        .ok_or(BlockError::Damaged)?;
    if !name.checksum(body).as_bytes().starts_with(checksum) {
        return Err(BlockError::Damaged);
    }

    let payload = body.get(header_bytes..).ok_or(BlockError::Damaged)?;
    Ok(block.slice_ref(payload))
}

fn decrypt(
    bytes: &[u8],
    flags: u8,
    name: BlockName<'_>,
    key: &BlockKey,
) -> Result<Bytes, BlockError> {
    let (nonce, encrypted) = bytes
        .split_first_chunk::<NONCE_LEN>()
        .ok_or(BlockError::Damaged)?;
    let nonce = Nonce::assume_unique_for_key(*nonce);

    let mut payload = encrypted.to_vec();
    let length = key
        .cipher()?
        .open_in_place(nonce, name.associated_data(flags), &mut payload)
        .map_err(|_| BlockError::Damaged)?
        .len();
    payload.truncate(length);
    Ok(payload.into())
}

#[cfg(test)]
mod tests {
    use cassmask_model::testing::seeded;
    use proptest::{collection::vec, prelude::*, sample::Index};

    use super::*;

    const NAME: BlockName = BlockName {
        table: "t",
        number: 7,
    };
    const KEY: BlockKey = BlockKey([1; 32]);

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn contents_come_back_whole_or_not_at_all(
            part in vec(any::<u8>(), 0..40),
            repeats in 1..9usize,
            is_encrypted: bool,
            damaged: Index,
        ) {
            let contents = part.repeat(repeats);
            let key = is_encrypted.then_some(&KEY);
            let mut block = seal(contents.clone(), NAME, key).unwrap();
            let stored = Bytes::from(block.clone());

            prop_assert!(block.len() <= contents.len() + OVERHEAD_BYTES);
            prop_assert_eq!(open(&stored, NAME, key), Ok(contents.into()));

            let other_name = BlockName { number: 8, ..NAME };
            let other_key = BlockKey([2; 32]);
            prop_assert!(open(&stored, other_name, key).is_err());
            prop_assert!(open(&stored, NAME, Some(&other_key)).is_err());

            *damaged.get_mut(&mut block) ^= 0x40;
            prop_assert!(open(&block.into(), NAME, key).is_err());
        }
    }

    #[test]
    fn a_block_is_compressed_and_a_key_hides_its_contents() {
        let address = b"ada@mail.test";
        let shows_address = |block: &[u8]| block.windows(address.len()).any(|part| part == address);

        let plain = seal(address.repeat(100), NAME, None).unwrap();
        let encrypted = seal(address.repeat(100), NAME, Some(&KEY)).unwrap();

        assert!(shows_address(&plain));
        assert!(!shows_address(&encrypted));
        assert!(encrypted.len() < 100);
        assert!(open(&encrypted.into(), NAME, None).is_err());
    }

    #[test]
    fn format_2_stays_readable() {
        let plain = "0201500000004f726f7720040033607720726f77205558580a4089d512eb29f0c4368cf0c7";
        let encrypted = "0203f43d314753d8bee9466eaaea30fddccfce8e5eff59f2a0892aeee34e5d434f468d\
            302a77d76f1cb4700683cd2708af";

        for (stored, key) in [(plain, None), (encrypted, Some(&KEY))] {
            let block = hex::decode(stored).unwrap();

            let contents = open(&block.into(), NAME, key).unwrap();

            assert_eq!(contents, b"row ".repeat(20));
        }
    }
}
