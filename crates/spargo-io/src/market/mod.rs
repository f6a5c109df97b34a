//! The Matrix Market exchange format, plain or compressed with gzip or bzip2, or in a tar archive.

mod archive;
mod body;
mod digits;
mod header;
mod read;
mod write;

pub use header::{Field, Header, Layout, Symmetry};
pub use read::{Contents, read, read_path};
pub use write::{replace_file, write_dense, write_sparse};
