//! The `spargo` command, as a user runs it.

use std::{fs, process::Command};

use serde_json::Value;
use tempfile::TempDir;

/// [[1, 2, 0], [0, 0, 3]]
const A: &str = "%%MatrixMarket matrix coordinate real general\n2 3 3\n1 1 1\n1 2 2\n2 3 3\n";

/// A folder that holds `a.mtx`, and in which the command runs.
struct Desk(TempDir);

impl Desk {
    fn new() -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        desk.write("a.mtx", A);
        desk
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    /// Standard output if it succeeds, and otherwise standard error.
    fn run(&self, line: &str) -> Result<String, String> {
        let mut command = Command::new(env!("CARGO_BIN_EXE_spargo"));
        let output = command.args(line.split(' ')).current_dir(&self.0).env("SPARGO_DEVICE", "cpu").output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(output.status.code().is_some_and(|code| code <= 2), "`{line}` crashed: {err}");
        if output.status.success() { Ok(out) } else { Err(err) }
    }

    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(line).unwrap()).unwrap()
    }
}

fn array(field: &str, body: &str) -> String {
    format!("%%MatrixMarket matrix array {field} general\n{body}")
}

#[test]
fn mul_writes_the_product() {
    let desk = Desk::new();
    assert_eq!(desk.run("mul a.mtx").unwrap(), array("real", "2 1\n3.0\n3.0\n"));
    assert_eq!(desk.run("mul a.mtx --op t").unwrap(), array("real", "3 1\n1.0\n2.0\n3.0\n"));
    desk.write("b.mtx", &array("integer", "3 2\n1\n10\n100\n-1\n0\n1\n"));
    assert_eq!(desk.run("mul a.mtx b.mtx -o c.mtx").unwrap(), "");
    assert_eq!(desk.read("c.mtx"), array("real", "2 2\n21.0\n300.0\n-1.0\n3.0\n"));
    desk.write("z.mtx", "%%MatrixMarket matrix coordinate complex general\n1 1 1\n1 1 1 2\n");
    assert_eq!(desk.run("mul z.mtx --op h").unwrap(), array("complex", "1 1\n1.0 -2.0\n"));
    desk.write("i.mtx", "%%MatrixMarket matrix coordinate integer general\n1 1 1\n1 1 9007199254740993\n");
    assert_eq!(desk.run("mul i.mtx").unwrap(), array("integer", "1 1\n9007199254740993\n"));
}

#[test]
fn mul_of_two_sparse_matrices_is_sparse() {
    let product = "%%MatrixMarket matrix coordinate real general\n3 3 5\n1 1 1.0\n1 2 2.0\n2 1 2.0\n2 2 4.0\n3 3 9.0\n";
    assert_eq!(Desk::new().run("mul a.mtx a.mtx --op t").unwrap(), product);
}

#[test]
fn bench_reports_scratch_within_its_bound() {
    let records = Desk::new().json("bench spgemm,spgeam gen:stencil27:20 gen:bibd:12:5 --json");
    let firsts: Vec<_> = records.as_array().unwrap().iter().filter(|record| record["mode"] == "one-shot").collect();
    assert_eq!(firsts.len(), 4);
    for record in firsts {
        let [scratch, inputs] = ["scratch_bytes", "csr_bytes"].map(|key| record[key].as_u64().unwrap());
        assert!(scratch < inputs, "{record}");
    }
}

#[test]
fn bad_input_gives_one_error_and_keeps_the_output_file() {
    let desk = Desk::new();
    desk.write("c.mtx", "precious");
    desk.write("past.mtx", &A.replace("2 3 3\n1 1", "2 3 3\n5 1"));
    desk.write("short.mtx", &array("real", "2 1\n1\n1\n"));
    desk.write("huge.mtx", &array("integer", "1 1\n9007199254740993\n"));
    let cases = [
        ("past.mtx", "past.mtx: line 3: the row is 5, but the matrix has 2 rows"),
        ("absent.mtx", "absent.mtx: No such file"),
        ("a.mtx short.mtx", "B needs 3 rows, but it is 2 × 1"),
        ("huge.mtx huge.mtx", "could overflow 64-bit integers"),
        ("gen:nothing", "not one of the generators"),
        ("a.mtx --device cuda:99", "device cuda:99 is not available"),
        ("a.mtx --device abacus", "`abacus` is not auto, cpu"),
    ];
    for (arguments, words) in cases {
        let error = desk.run(&format!("mul {arguments} -o c.mtx")).unwrap_err();
        assert!(error.contains(words) && error.lines().count() == 1, "`{error}` should say `{words}`");
        assert_eq!(desk.read("c.mtx"), "precious");
    }
}

#[test]
fn info_describes_the_matrix() {
    let desk = Desk::new();
    let info = desk.json("info a.mtx --json");
    assert_eq!([&info["rows"], &info["cols"], &info["nnz"], &info["row_lengths"]["max"]], [2, 3, 3, 2]);
    assert_eq!([&info["field"], &info["symmetry"]], ["real", "general"]);
    assert!(desk.run("info gen:stencil5:40").unwrap().contains("Diagonals on cpu"));
}

#[test]
fn auto_is_never_a_software_driver() {
    let list = Desk::new().run("devices").unwrap();
    let auto: Vec<_> = list.lines().filter(|line| line.ends_with("(auto)")).collect();
    assert!(list.starts_with("cpu") && auto.len() == 1 && !auto[0].contains("llvmpipe"), "{list}");
}

#[test]
fn check_runs_the_named_checks() {
    let desk = Desk::new();
    assert!(desk.run("check zero_beta").unwrap().ends_with("1 passed, 0 failed\n"));
    assert!(desk.run("check nothing_of_this_name").unwrap_err().contains("no check"));
}

#[test]
fn bench_reports_each_mode_and_compares() {
    let desk = Desk::new();
    let records = desk.json("bench spmv gen:stencil5:30 --json");
    let modes: Vec<_> = records.as_array().unwrap().iter().map(|record| &record["mode"]).collect();
    assert_eq!(modes, ["one-shot", "analysed", "packed", "packed"]);
    for key in ["op", "matrix", "dtype", "device", "time_us", "plan_us", "peer", "peer_time_us", "error"] {
        assert!(records[0].get(key).is_some(), "no {key}");
    }
    desk.write("old.json", &records.to_string());
    assert!(desk.run("bench spmv gen:stencil5:30 --compare old.json").unwrap().contains("against the old run"));
    assert!(desk.run("bench spmv a.mtx --vs cusparse").unwrap_err().contains("does not run on cpu"));
}

#[test]
fn bench_times_each_width() {
    let records = Desk::new().json("bench spmm_t,sddmm gen:stencil5:12 --widths 2,9 --column-major --json");
    let widths: Vec<_> = records.as_array().unwrap().iter().map(|record| &record["width"]).collect();
    assert_eq!(widths, [2, 2, 2, 9, 9, 9, 2, 9]);
    assert_eq!([&records[0]["dtype"], &records[7]["op"]], ["f32", "sddmm"]);
}

#[test]
fn convert_writes_a_tidy_file_or_none() {
    let desk = Desk::new();
    assert_eq!(
        desk.run("convert a.mtx - --format array").unwrap(),
        array("real", "2 3\n1.0\n0.0\n2.0\n0.0\n0.0\n3.0\n")
    );
    desk.write("half.mtx", "%%MatrixMarket matrix coordinate real symmetric\n2 2 3\n2 1 3\n1 1 0\n2 1 4\n");
    desk.run("convert half.mtx full.mtx.gz").unwrap();
    let full = "%%MatrixMarket matrix coordinate integer general\n2 2 3\n1 1 0\n1 2 7\n2 1 7\n";
    assert_eq!(desk.run("convert full.mtx.gz - --field integer").unwrap(), full);
    desk.write("z.mtx", &array("complex", "1 2\n0 0\n1 2\n"));
    let adjoint = "%%MatrixMarket matrix coordinate complex general\n2 1 1\n2 1 1.0 -2.0\n";
    assert_eq!(desk.run("convert z.mtx - --format coordinate --op h").unwrap(), adjoint);
    assert!(desk.run("convert z.mtx a.mtx --field real").unwrap_err().contains("1+2i is not a value of f64"));
    assert!(desk.run("convert gen:stencil5:1000 a.mtx --format array").unwrap_err().contains("8000000000000 bytes"));
    assert_eq!(desk.read("a.mtx"), A);
}

#[test]
fn spy_shades_each_cell_by_its_entries() {
    let desk = Desk::new();
    let picture = |line| {
        desk.run(line).unwrap();
        let file = std::io::Cursor::new(fs::read(desk.0.path().join("a.png")).unwrap());
        let mut reader = png::Decoder::new(file).read_info().unwrap();
        let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
        (reader.next_frame(&mut pixels).unwrap().width, pixels)
    };
    assert_eq!(picture("spy a.mtx -o a.png --size 3"), (3, vec![0, 0, 255, 255, 255, 0]));
    assert_eq!(picture("spy a.mtx -o a.png --size 2"), (2, vec![0, 190]));
    assert_eq!(picture("spy a.mtx -o a.png").0, 1023);
}

#[test]
fn solve_writes_the_solution_or_fails() {
    let desk = Desk::new();
    desk.write("s.mtx", "%%MatrixMarket matrix coordinate integer symmetric\n2 2 3\n1 1 2\n2 1 1\n2 2 2\n");
    desk.write("b.mtx", &array("complex", "2 2\n3 0\n3 0\n0 1\n0 -1\n"));
    for (method, precond) in [("cg", "ic0"), ("bicgstab", "ilu0"), ("gmres", "jacobi"), ("cg", "none")] {
        let text = desk.run(&format!("solve s.mtx b.mtx --method {method} --precond {precond}")).unwrap();
        let parts = text.lines().skip(2).flat_map(|line| line.split(' ')).map(|part| part.parse::<f64>().unwrap());
        let parts: Vec<_> = parts.map(|part| (1e12 * part).round() / 1e12).collect();
        assert_eq!(parts, [1.0, 0.0, 1.0, 0.0, 0.0, 1.0, 0.0, -1.0], "{method} with {precond}");
    }
    desk.write("x.mtx", "old");
    let error = desk.run("solve gen:laplace7:8 --method cg --max-iterations 2 -o x.mtx").unwrap_err();
    assert!(error.contains("CG did not converge after 2 iterations"), "{error}");
    assert_eq!(desk.read("x.mtx"), "old");
    desk.write("z.mtx", &array("real", "2 2\n1\n2\n2\n4\n"));
    assert!(desk.run("solve z.mtx --precond ilu0").unwrap_err().contains("the pivot of row 2 is zero"));
    assert!(desk.run("solve a.mtx").unwrap_err().contains("2 × 3, but must be square"));
    assert!(desk.run("solve s.mtx --rtol -1").unwrap_err().contains("must be zero or more"));
}

#[test]
fn bench_times_the_solvers() {
    let ops = "spsv,spsv_analysis,spsm,ilu0,ic0,colour,cg,bicgstab,gmres,gtsv";
    let records = Desk::new().json(&format!("bench {ops} gen:laplace7:6 a.mtx --orders 100 --json"));
    let records = records.as_array().unwrap();
    assert_eq!(records.iter().map(|record| record["op"].as_str().unwrap()).collect::<Vec<_>>().join(","), ops);
    assert!(
        records
            .iter()
            .all(|record| record["time_us"].as_f64().unwrap() > 0.0 && record["error"].as_f64().unwrap() < 1e-7)
    );
}

#[cfg(target_os = "linux")]
#[test]
fn run_preloads_an_installed_prefix_and_says_when_nothing_was_served() {
    let desk = Desk::new();
    let (program, libraries) = (desk.0.path().join("my prefix/bin/spargo"), desk.0.path().join("my prefix/lib/spargo"));
    [program.parent().unwrap(), &libraries].into_iter().for_each(|folder| fs::create_dir_all(folder).unwrap());
    assert!(Command::new("cp").arg(env!("CARGO_BIN_EXE_spargo")).arg(&program).status().unwrap().success());
    let run = |script: &str| {
        let output = Command::new(&program).args(["run", "--", "sh", "-c", script]).output().unwrap();
        (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
    };
    assert!(run("true").1.contains("C libraries are not beside"));

    desk.write("empty.c", "int stand_in;");
    let mut compile = Command::new("cc");
    compile.current_dir(desk.0.path()).args(["-shared", "empty.c", "-o"]).arg(libraries.join("libcusparse.so.12"));
    assert!(compile.status().unwrap().success());
    assert_eq!(run("grep -q 'lib/spargo/libcusparse' /proc/$$/maps && echo + >> $SPARGO_RUN_MARK"), (0, String::new()));
    let (status, message) = run("exit 7");
    assert!(status == 7 && message.starts_with("warning: Spargo served no call"), "{status}: {message}");
    assert_eq!(run("kill -KILL $$").0, 137);
}
