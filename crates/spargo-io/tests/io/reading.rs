//! Files as people have them, and files that are wrong.

use std::{fmt::Write as _, io::Write as _};

use spargo_core::c64;
use spargo_io::market::{Contents, read, read_path};

use crate::{dense, entries, real};

const GENERAL: &str = "%%MatrixMarket matrix coordinate real general";

fn matrix(text: impl AsRef<[u8]>) -> Vec<Vec<c64>> {
    dense(read(text.as_ref()).unwrap_or_else(|error| panic!("{error}: {}", text.as_ref().escape_ascii())))
}

fn refusal(text: impl AsRef<[u8]>) -> String {
    read(text.as_ref()).expect_err("a bad file was read").to_string()
}

fn gzip(text: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(text).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn every_spelling_gives_the_clean_matrix() {
    let clean = format!("{GENERAL}\n% note\n2 3 2\n1 3 1.5e1\n2 1 -2\n");
    let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1 = [GENERAL.as_bytes(), b"\n% M\xfcller \xff\n2 3 2\n1 3 15\n2 1 -2\n"].concat();
    let texts = [
        clean.clone(),
        clean.to_uppercase(),
        clean.to_lowercase(),
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\n\n"),
        clean.replace('\n', " \n  "),
        clean.replace(' ', "\t"),
        clean.replace("e1", "D+01"),
        clean.replace("1.5e1", "+15."),
        clean.replace("-2\n", "-2 % last\n% end\n"),
        clean.trim_end().into(),
        clean[1..].into(),
        format!("\u{feff}{clean}"),
        format!("\n  {clean}"),
    ];
    let (front, back) = clean.as_bytes().split_at(60);
    let binary = [utf16, latin1, gzip(clean.as_bytes()), [gzip(front), gzip(back)].concat()];
    for text in texts.map(String::into_bytes).into_iter().chain(binary) {
        assert_eq!(matrix(&text), real(&[[0.0, 0.0, 15.0], [-2.0, 0.0, 0.0]]), "{}", text.escape_ascii());
    }
}

#[test]
fn symmetries_are_filled_in() {
    let of = |kind: &str, body: &str| matrix(format!("%%MatrixMarket matrix {kind}\n{body}"));
    assert_eq!(of("coordinate pattern general", "2 2 1\n1 2"), real(&[[0.0, 1.0], [0.0, 0.0]]));
    assert_eq!(of("coordinate real symmetric", "2 2 2\n1 1 4\n2 1 3"), real(&[[4.0, 3.0], [3.0, 0.0]]));
    assert_eq!(of("coordinate real symmetric", "2 2 1\n1 2 3"), real(&[[0.0, 3.0], [3.0, 0.0]]));
    assert_eq!(of("coordinate integer hermitian", "2 2 1\n2 1 7"), real(&[[0.0, 7.0], [7.0, 0.0]]));
    assert_eq!(of("coordinate real skew-symmetric", "2 2 1\n2 1 3"), real(&[[0.0, -3.0], [3.0, 0.0]]));
    assert_eq!(of("array real skew-symmetric", "2 2\n3"), real(&[[0.0, -3.0], [3.0, 0.0]]));
    assert_eq!(of("array real symmetric", "2 2\n1\n2\n3"), real(&[[1.0, 2.0], [2.0, 3.0]]));
    assert_eq!(of("array integer general", "2 2\n1\n2\n3\n4"), real(&[[1.0, 3.0], [2.0, 4.0]]));
    let (zero, value) = (c64::ZERO, c64::new(1.0, 2.0));
    assert_eq!(of("coordinate complex hermitian", "2 2 1\n2 1 1 2"), [[zero, value.conj()], [value, zero]]);
    assert_eq!(of("coordinate real general", "1 1 1\n1 1 0.100000000000000005551115123126"), real(&[[0.1]]));
}

#[test]
fn a_bad_file_is_refused_with_its_line_and_cause() {
    let cases = [
        ("2 2 2\n1 1 5\n", "line 3: the header declares 2 entries, but the file has 1"),
        ("2 2 2\n1 1 5", "line 3: the header declares 2 entries"),
        ("2 2 1000000000000000\n1 1 5\n", "line 2: the header claims 1000000000000000 entries"),
        ("1000000000000000 2 1\n1 1 5\n", "line 2: the header claims 1000000000000000 rows"),
        ("2 2 1\n1 1 5\n\n2 2 6\n1 2 7\n", "line 5: the header declares 1 entries, but the file has more"),
        ("2 2 2\n1 1 5\n2 2\n", "line 4: the value is missing"),
        ("2 2 1\n0 1 5\n", "line 3: the row is 0, but Matrix Market counts from 1"),
        ("2 2 1\n1 3 5\n", "line 3: the column is 3, but the matrix has 2 columns"),
        ("2 2 1\n1 -1 5\n", "line 3: the column is -1"),
        ("2 2 1\n1 1 2,5\n", "line 3: the value is `2,5`: numbers take a decimal point"),
        ("2 2 1\n1 1 5 6\n", "line 3: `6` follows a whole entry"),
        ("2 2\n", "line 2: the size line must give the rows, columns, entries"),
        ("", "the file ends before its size line"),
        ("% old\r1 1 1\r1 1 1\r", "a carriage return alone"),
    ];
    for (body, words) in cases {
        let found = refusal(format!("{GENERAL}\n{body}"));
        assert!(found.contains(words), "`{found}` should say `{words}`");
    }
    let of = |kind: &str, body: &str| refusal(format!("%%MatrixMarket matrix {kind}\n{body}"));
    assert!(of("coordinate integer general", "1 1 1\n1 1 2.5").contains("line 3: the value is `2.5`"));
    assert!(of("array real skew-symmetric", "2 2\n3\n4").contains("declares 1 entries"));
    assert!(of("coordinate real symmetric", "2 3 0").contains("must be square"));
    assert!(of("coordinate quaternion general", "1 1 0").contains("line 1: the field is `quaternion`"));
    assert!(refusal("1 1 1\n1 1 1\n").contains("starts with `%%MatrixMarket`"));
    assert!(refusal("").contains("empty"));
    let zipped = gzip(format!("{GENERAL}\n1 1 1\n1 1 2\n").as_bytes());
    assert!(read(&zipped[..zipped.len() - 6]).is_err());
}

/// Several megabytes, so that many threads and blocks take part.
#[test]
fn a_long_file_is_sorted_and_keeps_its_repeats_in_order() {
    let rng = &mut fastrand::Rng::with_seed(1);
    let mut listed: Vec<_> =
        (0..300_000).map(|at| (rng.usize(..900), rng.usize(..700), c64::from(at as f64))).collect();
    let mut text = format!("{GENERAL}\n900 700 {}\n", listed.len());
    listed.iter().for_each(|(row, col, value)| writeln!(text, "{} {} {}", row + 1, col + 1, value.re).unwrap());
    let Ok((_, Contents::Sparse(a))) = read(text.as_bytes()) else { panic!("not read as sparse") };
    listed.sort_by_key(|&(row, col, _)| (row, col));
    assert!(entries(a.view()) == listed);
    assert!(refusal(text.replace(" 250000\n", " x\n")).starts_with("line 250003: the value is `x`"));
}

fn archive(members: &[(&str, &str)]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (name, body) in members {
        let (mut header, text) = (tar::Header::new_gnu(), format!("{GENERAL}\n{body}\n"));
        header.set_size(text.len() as u64);
        builder.append_data(&mut header, name, text.as_bytes()).unwrap();
    }
    gzip(&builder.into_inner().unwrap())
}

#[test]
fn an_archive_gives_its_main_matrix() {
    let (main, side, bad) = ("1 1 1\n1 1 2", "2 1 1\n1 1 7", "1 1 1\n0 1 2");
    let good: [&[_]; 4] = [
        &[("west/west.mtx", main), ("west/west_b.mtx", side)],
        &[("west/west_b.mtx", bad), ("west/west_x.mtx", side), ("west/west.mtx", main)],
        &[("west/README.txt", bad), ("west/._west.mtx", bad), ("HB/west/west.mtx", main)],
        &[("lone.MTX", main)],
    ];
    for members in good {
        assert_eq!(matrix(archive(members)), real(&[[2.0]]), "{members:?}");
    }
    assert!(refusal(archive(&[("a.mtx", main), ("b.mtx", side)])).contains("such as a.mtx and b.mtx"));
    assert!(refusal(archive(&[("notes.txt", main)])).contains("no .mtx file"));
    assert!(refusal(archive(&[("west/west.mtx", bad)])).starts_with("west/west.mtx: line 3: the row is 0"));
    let whole = archive(good[0]);
    assert!(read(&whole[..whole.len() - 6]).is_err());
}

#[test]
fn an_error_names_the_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("short.mtx");
    std::fs::write(&path, format!("{GENERAL}\n2 2 2\n1 1 5\n")).unwrap();
    assert!(read_path(&path).unwrap_err().to_string().starts_with(&format!("{}: line 3", path.display())));
}

/// The standard library's parser is the oracle. Integers just past 2⁵³ fall exactly between two doubles.
#[test]
fn every_decimal_rounds_to_the_nearest_double() {
    let rng = &mut fastrand::Rng::with_seed(2);
    let mut number = |turn: usize| {
        let (value, places) = ((rng.f64() - 0.5) * 10f64.powi(rng.i32(-50..25)), rng.usize(..22));
        let tie = (rng.u64(1 << 53..1 << 54) | 1) << rng.u32(..9);
        match turn % 5 {
            0 => format!("{value:.places$e}"),
            1 => format!("{value:.places$}"),
            2 => format!("{value:?}"),
            3 => format!("0.{:0places$}", rng.u64(..) >> rng.u32(..64)),
            _ => format!("{}.{:012}E+12", tie / 1_000_000_000_000, (tie + rng.u64(..3) - 1) % 1_000_000_000_000),
        }
    };
    let numbers: Vec<String> = (0..500_000).map(&mut number).collect();
    let text = format!("%%MatrixMarket matrix array real general\n{} 1\n{}\n", numbers.len(), numbers.join("\n"));
    let Ok((_, Contents::Dense(found))) = read(text.as_bytes()) else { panic!("not read as dense") };
    for (number, found) in numbers.iter().zip(found.into_vec::<f64>().unwrap()) {
        assert_eq!(found.to_bits(), number.parse::<f64>().unwrap().to_bits(), "{number}");
    }
}
