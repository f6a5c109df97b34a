//! What products on the CPU take from the process: allocations, threads and memory that stays.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    cell::Cell,
};

use spargo::{
    Context, Csr, Device, HostVec, Matrix, Op, Order, Result, Triangle,
    spmm::Dense,
    spmv::{self, Analysed, Operands, Packed, PlanOptions},
    triangular::{self, Sides, System as Triangular},
};

thread_local! {
    /// This thread's allocations, and the bytes that it has not freed.
    static TAKEN: Cell<(usize, isize)> = const { Cell::new((0, 0)) };
}

struct Counting;

// SAFETY: every call goes to the system's allocator as it is.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        TAKEN.set((TAKEN.get().0 + 1, TAKEN.get().1 + layout.size() as isize));
        // SAFETY: as the caller promises.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        TAKEN.set((TAKEN.get().0, TAKEN.get().1 - layout.size() as isize));
        // SAFETY: as the caller promises.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn twice_the_identity(cx: &Context, order: i32) -> Result<Matrix> {
    let (len, positions) = (order as usize, |count| (0..count).collect::<Vec<i32>>());
    Matrix::upload(cx, Csr::<HostVec>::new(len, len, positions(order + 1), positions(order), vec![2.0; len]).view())
}

/// Starting or waking a thread allocates, so this also shows that a small product stays on the caller's.
#[test]
fn small_products_allocate_nothing() -> Result<()> {
    let cx = &mut Context::new(&Device::cpu_with(Some(8), None)?)?;
    let a = twice_the_identity(cx, 16)?;
    let (x, mut y) = (vec![3.0; 16], vec![0.0; 16]);
    for op in [Op::None, Op::Transpose] {
        let analysed = Analysed::new(cx, op, a.view().pattern(cx)?, PlanOptions::default())?;
        let mut round = || {
            spmv::one_shot(cx, op, a.view(), Operands::new(&x, &mut y))?;
            analysed.run(cx, a.view().parts().values, Operands::new(&x, &mut y).scaled(1, 1))?;
            a.spmv(cx, op, Operands::new(&x, &mut y).scaled(1, 1))
        };
        round()?;
        let before = TAKEN.get();
        (0..1000).try_for_each(|_| round())?;
        assert_eq!(TAKEN.get(), before, "{op:?}");
        assert_eq!(y, [18.0; 16]);
    }
    Ok(())
}

#[test]
fn plans_give_their_memory_back() -> Result<()> {
    let cx = &mut Context::new(&Device::cpu_with(Some(1), None)?)?;
    let a = twice_the_identity(cx, 100)?;
    let (x, mut y) = (vec![3.0; 100], vec![0.0; 100]);
    let mut round = || {
        Packed::new(cx, Op::Transpose, a.view(), PlanOptions::default())?.run(cx, Operands::new(&x, &mut y))?;
        let system = Triangular { op: Op::Transpose, ..Triangle::Lower.into() };
        triangular::solve(cx, system, a.view(), Sides::in_place(Dense::new((100, 1), Order::RowMajor, &mut y)))
    };
    round()?;
    let held = TAKEN.get().1;
    (0..10_000).try_for_each(|_| round())?;
    assert_eq!((TAKEN.get().1, y), (held, x));
    Ok(())
}
