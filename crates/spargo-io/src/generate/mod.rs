//! Seeded generators of large matrices. A name gives the same matrix on every machine, for any number of threads.

mod grids;
mod irregular;
mod rowwise;

use spargo_core::{Csr, HostVec};

use crate::{Error, Result};

/// What a generator's name starts with.
pub const PREFIX: &str = "gen:";

/// A family of matrices.
pub struct Generator {
    /// Its name, without the prefix.
    pub name: &'static str,
    /// The sizes that stand where a name gives none.
    pub sizes: &'static [usize],
    /// What it makes, with a capital for each size.
    pub summary: &'static str,
    make: fn(&[usize]) -> Result<Csr<HostVec>>,
}

const fn generator(
    name: &'static str,
    sizes: &'static [usize],
    summary: &'static str,
    make: fn(&[usize]) -> Result<Csr<HostVec>>,
) -> Generator {
    Generator { name, sizes, summary, make }
}

/// Every generator. Values are uniform in (−1, 1) unless the summary gives them.
pub const GENERATORS: [Generator; 9] = [
    generator("stencil5", &[725], "5-point stencil on an N² grid", |n| grids::stencil5(n[0])),
    generator("stencil27", &[112], "27-point stencil on an N³ grid", |n| grids::stencil27(n[0])),
    generator("laplace7", &[160], "7-point Laplacian on an N³ grid, with values 6 and −1", |n| {
        grids::laplace7(n[0])
    }),
    generator("helmholtz", &[850], "complex 9-point stencil on an N² grid", |n| grids::helmholtz(n[0])),
    generator("fem", &[100_000], "N points in a cube, with about 15 neighbours and 3 unknowns each", |n| {
        irregular::fem(n[0])
    }),
    generator("rmat", &[20], "R-MAT graph of 2^S vertices and 4 edges a vertex", |n| irregular::rmat(n[0])),
    generator("circuit", &[1_000_000], "N rows of about 5 entries, and a few rows and columns a fifth full", |n| {
        irregular::circuit(n[0])
    }),
    generator("uniform", &[1_000_000], "N rows of 16 uniformly random columns", |n| irregular::uniform(n[0])),
    generator("bibd", &[22, 8], "pairs against K-subsets of V points (V:K), all ones", |n| irregular::bibd(n[0], n[1])),
];

impl Generator {
    /// The full name of its matrix with the default sizes.
    pub fn default_name(&self) -> String {
        self.sizes.iter().fold(format!("{PREFIX}{}", self.name), |name, size| format!("{name}:{size}"))
    }
}

/// The matrix of a name such as `gen:stencil27:112`, in base zero, with sorted rows and no repeats.
pub fn generate(name: &str) -> Result<Csr<HostVec>> {
    let mut parts = name.strip_prefix(PREFIX).unwrap_or(name).split(':');
    let family = parts.next().unwrap_or_default();
    let generator = GENERATORS.iter().find(|generator| generator.name == family).ok_or_else(|| {
        Error::Generator(format!(
            "`{family}` is not one of the generators {}",
            GENERATORS.map(|known| known.name).join(", ")
        ))
    })?;
    match parts.map(str::parse).collect::<Result<Vec<usize>, _>>() {
        Ok(sizes) if sizes.is_empty() => (generator.make)(generator.sizes),
        Ok(sizes) if sizes.len() == generator.sizes.len() => (generator.make)(&sizes),
        _ => Err(Error::Generator(format!("{family} takes whole sizes, as in {}", generator.default_name()))),
    }
}

/// A count of rows or columns, which generators keep within 32-bit indices. `None` stands for an overflow.
fn order(count: Option<usize>) -> Result<usize> {
    let limit = i32::MAX as usize;
    count
        .filter(|count| *count <= limit)
        .ok_or_else(|| Error::Generator(format!("generators make at most {limit} rows and columns")))
}
