//! A fork-safe, interruptible parallel loop in which the caller works too.
//!
//! Tasks have fixed bounds and write disjoint outputs, so the thread count changes no bit.

use crate::{Error, Result};
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// The first that is set wins: ours, rayon's, then Slurm, PBS, Grid Engine and LSF.
const THREAD_VARIABLES: [&str; 6] = [
    "TIERRA_NUM_THREADS",
    "RAYON_NUM_THREADS",
    "SLURM_CPUS_PER_TASK",
    "NCPUS",
    "NSLOTS",
    "LSB_DJOB_NUMPROC",
];
pub const MAX_THREADS: usize = 1024;

static THREADS: AtomicUsize = AtomicUsize::new(0);
static HELPERS: AtomicPtr<Helpers> = AtomicPtr::new(std::ptr::null_mut());
static INTERRUPTED: OnceLock<fn() -> bool> = OnceLock::new();

struct Helpers {
    process: u32,
    pool: ThreadPool,
}

/// Installs the check that long loops poll, on the calling thread only.
pub fn on_interrupt(check: fn() -> bool) {
    INTERRUPTED.get_or_init(|| check);
}

/// Sets the thread count; zero restores the default.
pub fn set_threads(count: usize) {
    THREADS.store(count, Ordering::Relaxed);
}

pub fn threads() -> usize {
    if THREADS.load(Ordering::Relaxed) == 0 {
        set_threads(default_threads());
    }
    THREADS.load(Ordering::Relaxed).max(1)
}

fn default_threads() -> usize {
    let available = std::thread::available_parallelism().map_or(1, usize::from);
    THREAD_VARIABLES
        .iter()
        .filter_map(|name| std::env::var(name).ok()?.trim().parse::<usize>().ok())
        .find(|&count| count > 0)
        .map_or(available, |count| count.min(available))
}

/// The pool of this process. No lock is taken, as a fork could copy it held, and an outgrown or
/// inherited pool is leaked, as its threads may be busy or gone.
fn helpers(count: usize) -> Option<&'static ThreadPool> {
    let process = std::process::id();
    // SAFETY: the pointer is null or comes from `Box::leak` below and is never freed.
    let current = unsafe { HELPERS.load(Ordering::Acquire).as_ref() };
    if let Some(helpers) = current
        && helpers.process == process
        && helpers.pool.current_num_threads() >= count
    {
        return Some(&helpers.pool);
    }
    let pool = ThreadPoolBuilder::new().num_threads(count).build().ok()?;
    let fresh: &Helpers = Box::leak(Box::new(Helpers { process, pool }));
    HELPERS.store(std::ptr::from_ref(fresh).cast_mut(), Ordering::Release);
    Some(&fresh.pool)
}

/// Runs `work` on every task. Of several failures the earliest task's is returned.
pub fn for_each<T>(
    tasks: impl ExactSizeIterator<Item = T> + Send,
    work: impl Fn(T) -> Result<()> + Sync,
) -> Result<()> {
    let extra = threads().min(tasks.len()).saturating_sub(1);
    let queue = Mutex::new((tasks.enumerate(), None::<(usize, Error)>));
    let lock = || queue.lock().unwrap_or_else(PoisonError::into_inner);
    let next = || {
        let (tasks, failure) = &mut *lock();
        if failure.is_some() { None } else { tasks.next() }
    };
    let drain = |interrupted: Option<&fn() -> bool>| {
        let mut polled = Instant::now();
        while let Some((mut index, task)) = next() {
            let mut outcome = work(task);
            if polled.elapsed() > POLL_INTERVAL {
                polled = Instant::now();
                if interrupted.is_some_and(|check| check()) {
                    (index, outcome) = (0, Err(Error::Interrupted));
                }
            }
            if let Err(error) = outcome {
                let failure = &mut lock().1;
                if failure.as_ref().is_none_or(|(first, _)| index <= *first) {
                    *failure = Some((index, error));
                }
            }
        }
    };
    match (extra > 0).then(|| helpers(threads() - 1)).flatten() {
        Some(pool) => pool.in_place_scope(|scope| {
            for _ in 0..extra {
                scope.spawn(|_| drain(None));
            }
            drain(INTERRUPTED.get());
        }),
        None => drain(INTERRUPTED.get()),
    }
    let failure = lock().1.take();
    failure.map_or(Ok(()), |(_, error)| Err(error))
}

/// How many items of `cost` operations each make a task worth handing to another thread.
pub fn items_per_task(cost: usize) -> usize {
    const TASK_OPERATIONS: usize = 1 << 17;
    TASK_OPERATIONS.div_ceil(cost.max(1))
}
