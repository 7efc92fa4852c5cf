// What the libraries do to the process as a whole: its signals and its memory.

using System.Diagnostics;
using System.Runtime.InteropServices;
using static Check;

static class ProcessChecks
{
    /// <summary>
    /// A new thread has the blocked signals of the one that starts it. So this must run first, when it is a worker of the
    /// library that starts the thread pool.
    /// </summary>
    public static async Task Signals()
    {
        const int Terminate = 15;
        Equal(ThreadPool.ThreadCount, 0);
        await Awkward.HoldAsync(1);
        using var child = Process.Start("sleep", "20");
        Equal(kill(child.Id, Terminate), 0);
        await child.WaitForExitAsync();
        Equal(child.ExitCode, 128 + Terminate);
    }

    /// <summary>Closing, collection and cancellation race. Each object is dropped once, and memory stays flat.</summary>
    public static async Task Churn()
    {
        // A round makes five calls or more.
        int rounds = Environment.GetEnvironmentVariable("BIDE_FULL_MATRIX") is null ? 4_000 : 200_000;
        var (managed, resident) = await Rounds(4_000);
        var (managedAfter, residentAfter) = await Rounds(rounds);
        if (managedAfter - managed > 256 << 10 || residentAfter - resident > 16 << 20)
        {
            throw new Exception($"the heap grew by {managedAfter - managed}, and the process by {residentAfter - resident}");
        }
    }

    static async Task<(long Managed, long Resident)> Rounds(int count)
    {
        long before = Native.Drops();
        await Parallel.ForAsync(0, count, new ParallelOptions { MaxDegreeOfParallelism = 32 }, (index, _) => Round(index));
        await Collected(() => Native.Live() == 0);
        Equal(Native.Drops() - before, count);
        GC.Collect(2, GCCollectionMode.Aggressive, blocking: true, compacting: true);
        return (GC.GetTotalMemory(forceFullCollection: true), Environment.WorkingSet);
    }

    static async ValueTask Round(int index)
    {
        if (index % 500 == 0) GC.Collect(1);
        using var source = new CancellationTokenSource();
        var session = await Native.Session.NewAsync(false);
        Task[] racers =
        [
            session.PushAsync(index, TimeSpan.Zero, source.Token),
            session.VisitAsync(async (_, _) => await Task.Yield(), source.Token),
            Native.SameBytesLaterAsync(new byte[4096], source.Token),
            Native.SumFirstAsync(AsyncEnumerable.Repeat(1L, 3), 2, source.Token),
            Task.Run(source.Cancel),
            Task.Run(() => index % 4 == 0 ? session.DisposeAsync().AsTask() : session.PeekAsync(TimeSpan.Zero)),
            Task.Run(async () =>
            {
                if (index % 8 < 2) await session.FinishAsync(source.Token);
                if (index % 8 == 2) await session.DrainAsync(source.Token).ToListAsync();
            }),
        ];
        foreach (var racer in racers)
        {
            await Task.WhenAny(racer);
            if (racer.Exception?.InnerException is { } failure and not ObjectDisposedException) throw failure;
        }
    }

    [DllImport("libc")] static extern int kill(int process, int signal);
}
