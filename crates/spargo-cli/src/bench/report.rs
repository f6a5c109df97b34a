//! What a benchmark found, as records and as a table.

use serde::{Deserialize, Serialize};

use super::peer::Attempt;

/// One timed product. The manual describes the keys.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Record {
    pub op: String,
    pub mode: String,
    pub matrix: String,
    pub dtype: String,
    pub device: String,
    pub time_us: f64,
    pub plan_us: f64,
    pub peer: Option<String>,
    pub peer_time_us: Option<f64>,
    pub error: f64,
    #[serde(default)]
    pub random_values: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub width: Option<usize>,
    #[serde(flatten, default)]
    pub details: Details,
}

/// What explains a record. A comparison does not need it.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Details {
    pub nnz: usize,
    pub hardware: String,
    pub strategy: Option<String>,
    pub host_us: Option<f64>,
    pub plan_bytes: usize,
    pub csr_bytes: usize,
    pub copy_bandwidth: f64,
    pub bandwidth_share: f64,
    pub peer_version: Option<String>,
    pub peer_algorithm: Option<String>,
    pub peer_host_us: Option<f64>,
    pub peer_failure: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub old_time_us: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_time_us: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result_bytes: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scratch_bytes: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peer_scratch_bytes: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<usize>,
}

impl Record {
    pub fn set_peer(&mut self, attempt: Option<Attempt>) {
        let Some(Attempt { algorithm, timing, .. }) = attempt else { return self.peer = None };
        self.peer_time_us = timing.as_ref().ok().map(|timing| timing.time_us);
        self.details.peer_host_us = timing.as_ref().ok().and_then(|timing| timing.host_us);
        self.details.peer_scratch_bytes = timing.as_ref().ok().and_then(|timing| timing.scratch_bytes);
        (self.details.peer_algorithm, self.details.peer_failure) = (Some(algorithm), timing.err());
    }

    /// Records of one kind share a table.
    fn kind(&self) -> (&str, &str, bool) {
        (&self.op, &self.mode, self.random_values)
    }

    fn over_peer(&self) -> Option<f64> {
        self.peer_time_us.map(|peer| peer / self.time_us)
    }

    fn over_first(&self) -> Option<f64> {
        self.details.first_time_us.map(|first| first / self.time_us)
    }

    fn over_old(&self) -> Option<f64> {
        self.details.old_time_us.map(|old| old / self.time_us)
    }
}

/// Notes in each record the time of its counterpart in `old`.
pub fn compare(records: &mut [Record], old: &[Record]) {
    for record in records {
        let is_same = |old: &&Record| {
            (old.kind(), &old.matrix, &old.dtype, old.width)
                == (record.kind(), &record.matrix, &record.dtype, record.width)
        };
        record.details.old_time_us = old.iter().find(is_same).map(|old| old.time_us);
    }
}

fn micros(time: f64) -> String {
    format!("{time:.*}", if time < 10.0 { 2 } else { usize::from(time < 1000.0) })
}

fn megabytes(bytes: usize) -> String {
    format!("{:.1}", bytes as f64 / 1e6)
}

fn times(ratio: f64) -> String {
    format!("{ratio:.2}x")
}

/// A heading, and a record's cell. A column in which no record has a cell is left out.
type Column = (&'static str, fn(&Record) -> Option<String>);

const COLUMNS: [Column; 20] = [
    ("matrix", |r| Some(r.matrix.clone())),
    ("entries", |r| Some(r.details.nnz.to_string())),
    ("width", |r| r.width.map(|width| width.to_string())),
    ("count", |r| r.details.count.map(|count| count.to_string())),
    ("µs", |r| Some(micros(r.time_us))),
    ("peer µs", |r| r.peer.as_ref().map(|_| r.peer_time_us.map_or("failed".into(), micros))),
    ("speed-up", |r| r.over_peer().map(times)),
    ("old µs", |r| r.details.old_time_us.map(micros)),
    ("over old", |r| r.over_old().map(times)),
    ("of copy", |r| r.details.count.is_none().then(|| format!("{:.0}%", 100.0 * r.details.bandwidth_share))),
    ("over first", |r| r.over_first().map(times)),
    ("result MB", |r| r.details.result_bytes.map(megabytes)),
    ("scratch MB", |r| r.details.scratch_bytes.map(megabytes)),
    ("peer scratch", |r| r.details.peer_scratch_bytes.map(megabytes)),
    ("host µs", |r| r.details.host_us.map(micros)),
    ("peer host", |r| r.details.peer_host_us.map(micros)),
    ("plan µs", |r| r.details.strategy.as_ref().map(|_| format!("{:.0}", r.plan_us))),
    ("plan/CSR", |r| {
        r.details.strategy.as_ref().map(|_| format!("{:.2}", r.details.plan_bytes as f64 / r.details.csr_bytes as f64))
    }),
    ("strategy", |r| r.details.strategy.clone()),
    ("peer's best", |r| r.details.peer_algorithm.clone()),
];

fn grid(records: &[&Record]) -> Vec<String> {
    let mut lines = vec![String::new(); records.len() + 1];
    for (place, (heading, cell)) in
        COLUMNS.into_iter().enumerate().filter(|(_, column)| records.iter().any(|r| column.1(r).is_some()))
    {
        let cells: Vec<String> =
            [heading.into()].into_iter().chain(records.iter().map(|r| cell(r).unwrap_or_default())).collect();
        let width = cells.iter().map(|cell| cell.chars().count()).max().unwrap_or(0);
        for (line, cell) in lines.iter_mut().zip(cells) {
            *line += &if place == 0 { format!("{cell:<width$}") } else { format!("  {cell:>width$}") };
        }
    }
    lines
}

/// The geometric mean and the least of the ratios that there are.
fn summary(records: &[&Record], ratio: fn(&Record) -> Option<f64>, against: &str) -> Option<String> {
    let ratios: Vec<_> = records.iter().filter_map(|record| Some((ratio(record)?, &record.matrix))).collect();
    let (least, matrix) = ratios.iter().min_by(|a, b| a.0.total_cmp(&b.0))?;
    let mean = (ratios.iter().map(|(ratio, _)| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
    Some(format!("against {against}: geometric mean {}, least {} ({matrix})", times(mean), times(*least)))
}

pub fn table(records: &[Record]) -> String {
    let Some(Record { device, peer, details, .. }) = records.first() else { return String::new() };
    let mut lines =
        vec![format!("{device} ({}), copy bandwidth {:.1} GB/s", details.hardware, details.copy_bandwidth / 1e9)];
    lines.extend(peer.iter().zip(&details.peer_version).map(|(peer, version)| format!("peer: {peer} {version}")));
    let mut kinds = Vec::new();
    for kind in records.iter().map(Record::kind) {
        if kinds.contains(&kind) {
            continue;
        }
        kinds.push(kind);
        let alike: Vec<_> = records.iter().filter(|record| record.kind() == kind).collect();
        lines.push(format!("\n{}, {}{}", kind.0, kind.1, if kind.2 { ", random values" } else { "" }));
        lines.extend(grid(&alike));
        lines.extend(
            alike
                .iter()
                .filter_map(|r| Some(format!("the peer failed on {}: {}", r.matrix, r.details.peer_failure.as_ref()?))),
        );
        lines.extend(summary(&alike, Record::over_peer, "the peer"));
        lines.extend(summary(&alike, Record::over_first, "the first product"));
        lines.extend(summary(&alike, Record::over_old, "the old run"));
    }
    lines.join("\n")
}
