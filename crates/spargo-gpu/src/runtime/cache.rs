//! Compiled kernels on disk. The cache is only ever a shortcut: whatever goes wrong with it is a miss.

use std::{env, fs, io, io::Write, path::PathBuf};

use xxhash_rust::xxh3::{Xxh3, xxh3_128};

pub(super) struct Cache {
    folder: Option<PathBuf>,
    /// What else the code depends on: this crate's source, the driver and the architecture.
    context: String,
}

impl Cache {
    /// The user's cache, for code that suits `context`.
    pub fn of_user(context: &str) -> Self {
        let chosen = env::var_os("SPARGO_CACHE_DIR").filter(|folder| !folder.is_empty()).map(PathBuf::from);
        Self::new(chosen.or_else(|| Some(dirs::cache_dir()?.join("spargo"))), context)
    }

    fn new(folder: Option<PathBuf>, context: &str) -> Self {
        Self { folder, context: format!("{} {} {context}", env!("CARGO_PKG_VERSION"), env!("SPARGO_KERNEL_SOURCE")) }
    }

    fn name(&self, key: &[u8]) -> u128 {
        let mut hasher = Xxh3::new();
        hasher.update(self.context.as_bytes());
        hasher.update(key);
        hasher.digest128()
    }

    fn path(&self, name: u128) -> Option<PathBuf> {
        Some(self.folder.as_ref()?.join(format!("{name:032x}.kernel")))
    }

    /// What was stored under `key`, if it is there and whole.
    pub fn load(&self, key: &[u8]) -> Option<Vec<u8>> {
        let name = self.name(key);
        let file = fs::read(self.path(name)?).ok()?;
        let (seal, contents) = file.split_first_chunk()?;
        (u128::from_le_bytes(*seal) == xxh3_128(contents) ^ name).then(|| contents.to_vec())
    }

    pub fn store(&self, key: &[u8], contents: &[u8]) {
        let name = self.name(key);
        let (Some(folder), Some(path)) = (&self.folder, self.path(name)) else { return };
        // Renaming a finished file lets any number of processes fill one cache at once.
        let write = || -> io::Result<()> {
            fs::create_dir_all(folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(&(xxh3_128(contents) ^ name).to_le_bytes())?;
            file.write_all(contents)?;
            file.persist(&path)?;
            Ok(())
        };
        if let Err(error) = write() {
            tracing::warn!("could not cache a kernel in {}: {error}", folder.display());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cache_in(folder: &tempfile::TempDir, context: &str) -> Cache {
        Cache::new(Some(folder.path().join("kernels")), context)
    }

    #[test]
    fn serves_only_the_same_key_and_context() {
        let folder = tempfile::tempdir().unwrap();
        cache_in(&folder, "sm_90").store(b"key", b"code");
        assert_eq!(cache_in(&folder, "sm_90").load(b"key").unwrap(), b"code");
        assert_eq!(cache_in(&folder, "sm_90").load(b"other"), None);
        assert_eq!(cache_in(&folder, "sm_80").load(b"key"), None);
    }

    #[test]
    fn a_damaged_or_misplaced_file_is_a_miss_and_is_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let cache = cache_in(&folder, "");
        let path = |key| cache.path(cache.name(key)).unwrap();
        cache.store(b"key", b"code");
        cache.store(b"other", b"other code");
        let good = fs::read(path(b"key")).unwrap();
        let mut flipped = good.clone();
        *flipped.last_mut().unwrap() ^= 1;
        for damaged in [vec![], good[..good.len() - 1].to_vec(), flipped, fs::read(path(b"other")).unwrap()] {
            fs::write(path(b"key"), damaged).unwrap();
            assert_eq!(cache.load(b"key"), None);
            cache.store(b"key", b"code");
            assert_eq!(cache.load(b"key").unwrap(), b"code");
        }
    }

    #[test]
    fn a_folder_that_cannot_be_written_is_a_miss() {
        let folder = tempfile::tempdir().unwrap();
        // Permissions do not stop root, but a file in the folder's place does.
        fs::write(folder.path().join("kernels"), "").unwrap();
        let cache = cache_in(&folder, "");
        cache.store(b"key", b"code");
        assert_eq!(cache.load(b"key"), None);
    }

    #[test]
    fn readers_never_see_half_of_a_concurrent_write() {
        let folder = tempfile::tempdir().unwrap();
        let code = vec![7; 100_000];
        std::thread::scope(|threads| {
            for _ in 0..8 {
                threads.spawn(|| {
                    let cache = cache_in(&folder, "");
                    for _ in 0..20 {
                        cache.store(b"key", &code);
                        assert_eq!(cache.load(b"key").as_ref(), Some(&code));
                    }
                });
            }
        });
    }
}
