/// <summary>A task that runs in the library. If it is collected and was never awaited, it is cancelled.</summary>
public sealed class TaskHandle<T> : global::System.IAsyncDisposable
{
    readonly global::System.Threading.CancellationTokenSource source = new();
    readonly global::System.Threading.Tasks.Task<T> result;
    volatile bool isTaken;

    internal TaskHandle(_bide::Reader reader, global::System.Func<_bide::Reader, T> read) =>
        result = _bide::Calls.Join(reader, read, source.Token);

    ~TaskHandle() => _ = DisposeAsync();

    public bool IsCompleted => result.IsCompleted;

    public global::System.Threading.Tasks.Task<T> AsTask()
    {
        isTaken = true;
        global::System.GC.SuppressFinalize(this);
        return result;
    }

    public global::System.Runtime.CompilerServices.TaskAwaiter<T> GetAwaiter() => AsTask().GetAwaiter();

    /// <summary>Asks the task to end. If it has a result all the same, awaiting it gives that.</summary>
    public void Cancel() => source.Cancel();

    /// <summary>Cancels the task and waits for it. A result that nobody has asked for is closed.</summary>
    public async global::System.Threading.Tasks.ValueTask DisposeAsync()
    {
        global::System.GC.SuppressFinalize(this);
        Cancel();
        global::System.Threading.Tasks.Task ended = result;
        await ended.ConfigureAwait(global::System.Threading.Tasks.ConfigureAwaitOptions.SuppressThrowing);
        if (!isTaken && result.IsCompletedSuccessfully && result.Result is global::System.IAsyncDisposable unwanted)
        {
            await unwanted.DisposeAsync().ConfigureAwait(false);
        }
    }
}
