//! The matrices and the output that the command line names.

use std::{fs::File, io, path::Path};

use anyhow::{Context as _, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use spargo::{Array, Context, Csr, Dtype, HostVec, Number, Order, Parts, Storage};
use spargo_io::{
    generate::{self, GENERATORS},
    market::{self, Contents, Field, Symmetry},
};

/// A file smaller than this is read before a progress bar could be seen.
const LONG_READ: u64 = 16 << 20;

pub fn help() -> String {
    let generators = GENERATORS.map(|generator| format!("  {:<22}{}", generator.default_name(), generator.summary));
    format!(
        "A matrix is a Matrix Market file (plain, .gz, .bz2 or .tar.gz), - for standard input, or a generator:\n{}",
        generators.join("\n")
    )
}

pub struct Input {
    pub shape: (usize, usize),
    pub field: Field,
    pub symmetry: Symmetry,
    pub contents: Contents,
}

impl Input {
    pub fn load(name: &Path) -> Result<Self> {
        Self::open(name).with_context(|| name.display().to_string())
    }

    fn open(name: &Path) -> Result<Self> {
        if let Some(name) = name.to_str().filter(|name| name.starts_with(generate::PREFIX)) {
            let a = generate::generate(name)?;
            let (shape, field) = ((a.pattern.rows, a.pattern.cols), Field::of(a.values.dtype()));
            return Ok(Self { shape, field, symmetry: Symmetry::General, contents: Contents::Sparse(a) });
        }
        let (header, contents) = if name == "-" {
            market::read(io::stdin())?
        } else {
            let file = File::open(name)?;
            let len = file.metadata()?.len();
            let bar = if len < LONG_READ { ProgressBar::hidden() } else { ProgressBar::new(len) };
            let style = ProgressStyle::with_template("reading {wide_bar} {bytes}/{total_bytes}")?;
            market::read(bar.with_style(style).with_finish(ProgressFinish::AndClear).wrap_read(file))?
        };
        Ok(Self { shape: (header.rows, header.cols), field: header.field, symmetry: header.symmetry, contents })
    }

    pub fn dtype(&self) -> Dtype {
        match &self.contents {
            Contents::Sparse(a) => a.values.dtype(),
            Contents::Dense(values) => values.dtype(),
        }
    }

    /// The arrays as the file has them.
    pub fn into_parts(self) -> Parts<HostVec> {
        match self.contents {
            Contents::Sparse(a) => a.into(),
            Contents::Dense(values) => Parts::dense(self.shape, Order::ColumnMajor, values),
        }
    }

    /// As CSR. A dense matrix keeps every element as an entry.
    pub fn into_sparse(self) -> Result<Csr<HostVec>> {
        let (rows, cols) = self.shape;
        let values = match self.contents {
            Contents::Sparse(a) => return Ok(a),
            Contents::Dense(values) => values,
        };
        let index = Dtype::index_for(values.len().max(cols));
        let position = |position: usize| Number::Int(position as i64);
        let offsets = HostVec::collect(index, (0..rows + 1).map(|row| position(row * cols)))?;
        let indices = HostVec::collect(index, (0..values.len()).map(|entry| position(entry % cols)))?;
        let by_rows = (0..values.len()).map(|entry| values.view().get(entry / cols + entry % cols * rows));
        Ok(Csr::new(rows, cols, offsets, indices, HostVec::collect(values.dtype(), by_rows)?))
    }
}

/// `array` on the context's device, without a copy if that is the CPU.
pub fn place(cx: &Context, array: HostVec) -> spargo::Result<Array> {
    if cx.device().threads().is_some() { Ok(array.into()) } else { cx.upload(array.view()) }
}

/// Gives what `write` writes to the file at `path`, or else to standard output.
pub fn output(path: Option<&Path>, write: impl FnOnce(&mut dyn io::Write) -> spargo_io::Result<()>) -> Result<()> {
    match path.filter(|path| *path != "-") {
        None => Ok(write(&mut io::stdout().lock())?),
        Some(path) => market::replace_file(path, write).with_context(|| format!("cannot write {}", path.display())),
    }
}

pub fn ones(dtype: Dtype, len: usize) -> Result<HostVec> {
    Ok(HostVec::collect(dtype, (0..len).map(|_| Number::Int(1)))?)
}
