// What every binding shares. Its types are local to the file, so that two bindings fit in one assembly, and it needs
// no unsafe code. A worker only copies an outcome: decoding, and all that awaits it, runs on the thread pool.
namespace BideSupport
{
    using System;
    using System.Collections.Generic;
    using System.Runtime.CompilerServices;
    using System.Runtime.InteropServices;
    using System.Text;
    using System.Threading;
    using System.Threading.Tasks;

    file static class Calls
    {
        public static T Plain<T>(nint export, Writer arguments, Func<Reader, T> read)
        {
            var completion = new Completion();
            completion.Start(export, arguments.Written);
            return read(completion.Task.Result.Open(default));
        }

        public static async Task<T> Call<T>(
            nint export, Writer arguments, Func<Reader, T> read, CancellationToken token)
        {
            token.ThrowIfCancellationRequested();
            var completion = new Completion();
            nint handle = completion.Start(export, arguments.Written);
            try
            {
                // Disposing waits for a cancellation that is under way, so none sees a released handle.
                using var link = token.UnsafeRegister(static task => Native.bide_task_cancel((nint)task!), handle);
                return read((await completion.Task.ConfigureAwait(false)).Open(token));
            }
            finally
            {
                Native.bide_task_release(handle);
            }
        }

        public static async IAsyncEnumerable<T> Stream<T>(
            nint export, Writer arguments, Func<Reader, T> read, [EnumeratorCancellation] CancellationToken token)
        {
            var stream = new Writer();
            stream.Number(await Call(export, arguments, static r => r.Number<ulong>(), token).ConfigureAwait(false));
            try
            {
                nint next = Native.bide_export_next(export);
                while (await Call(next, stream, static r => r, token).ConfigureAwait(false) is var item && item.Bool())
                {
                    yield return read(item);
                }
            }
            finally
            {
                await Call(Native.bide_export_close(export), stream, static r => r, default).ConfigureAwait(false);
            }
        }
    }

    file readonly struct Outcome(int kind, byte[] data)
    {
        const int Value = 0, Error = 1;

        public Reader Open(CancellationToken token) => kind switch
        {
            Value => new Reader(data),
            Error => throw Library.Error(Encoding.UTF8.GetString(data)),
            _ => throw new OperationCanceledException(token),
        };
    }

    file sealed class Completion() : TaskCompletionSource<Outcome>(TaskCreationOptions.RunContinuationsAsynchronously)
    {
        delegate void CompleteCallback(nint user, int outcome, nint data, nint size);
        delegate void DestroyCallback(nint user);

        // The fields keep the delegates, and so their function pointers, alive.
        static readonly CompleteCallback OnComplete = Complete;
        static readonly DestroyCallback OnDestroy = static user => GCHandle.FromIntPtr(user).Free();
        static readonly nint CompletePointer = Marshal.GetFunctionPointerForDelegate(OnComplete);
        static readonly nint DestroyPointer = Marshal.GetFunctionPointerForDelegate(OnDestroy);

        public nint Start(nint export, ArraySegment<byte> arguments)
        {
            var pin = GCHandle.Alloc(arguments.Array, GCHandleType.Pinned);
            try
            {
                nint user = GCHandle.ToIntPtr(GCHandle.Alloc(this));
                Closure closure = new(pin.AddrOfPinnedObject(), arguments.Count, CompletePointer, user, DestroyPointer);
                return Native.bide_task_create(export, in closure);
            }
            finally
            {
                pin.Free();
            }
        }

        static void Complete(nint user, int outcome, nint data, nint size)
        {
            var completion = (Completion)GCHandle.FromIntPtr(user).Target!;
            try
            {
                byte[] copy = size == 0 ? [] : new byte[size];
                if (size != 0) Marshal.Copy(data, copy, 0, copy.Length);
                completion.SetResult(new Outcome(outcome, copy));
            }
            catch (Exception tooLarge) when (tooLarge is OutOfMemoryException or OverflowException)
            {
                completion.SetException(tooLarge);
            }
        }
    }

    [StructLayout(LayoutKind.Sequential)]
    file readonly record struct Closure(nint Arguments, nint Size, nint Complete, nint User, nint Destroy);

    file static class Native
    {
        public static nint Export(string symbol) =>
            NativeLibrary.GetExport(NativeLibrary.Load(Library.File, typeof(Native).Assembly, null), symbol);

        [DllImport(Library.File)] public static extern nint bide_task_create(nint export, in Closure closure);
        [DllImport(Library.File)] public static extern void bide_task_cancel(nint task);
        [DllImport(Library.File)] public static extern void bide_task_release(nint task);
        [DllImport(Library.File)] public static extern nint bide_export_next(nint generator);
        [DllImport(Library.File)] public static extern nint bide_export_close(nint generator);
    }

    file sealed class Writer
    {
        static readonly UTF8Encoding Strict = new(false, throwOnInvalidBytes: true);
        byte[] buffer = new byte[32];
        int size;

        public ArraySegment<byte> Written => new(buffer, 0, size);

        /// <summary>The name of the parameter that is being written, for exceptions.</summary>
        public string? Parameter;

        public void Number<T>(T value) where T : unmanaged => MemoryMarshal.Write(Append(Unsafe.SizeOf<T>()), in value);

        public void Bool(bool value) => Number((byte)(value ? 1 : 0));

        public void Str(string value)
        {
            int count = Strict.GetByteCount(Present(value));
            Number((ulong)count);
            Strict.GetBytes(value, Append(count));
        }

        public void Bytes(byte[] value)
        {
            Number((ulong)Present(value).Length);
            value.CopyTo(Append(value.Length));
        }

        public void Count<T>(IReadOnlyList<T> list) => Number((ulong)Present(list).Count);

        /// <summary>Refuses a null, and a value that holds itself.</summary>
        public T Present<T>(T value) where T : class
        {
            RuntimeHelpers.EnsureSufficientExecutionStack();
            return value ?? throw new ArgumentNullException(Parameter);
        }

        public Exception UnknownVariant() => new ArgumentException("Not a variant of the library's enum.", Parameter);

        Span<byte> Append(int count)
        {
            int end = checked(size + count);
            if (end > buffer.Length) Array.Resize(ref buffer, Math.Max(end, (int)Math.Min(2L * size, Array.MaxLength)));
            size = end;
            return buffer.AsSpan(end - count, count);
        }
    }

    file sealed class Reader(byte[] data)
    {
        int at;

        public T Number<T>() where T : unmanaged => MemoryMarshal.Read<T>(Take(Unsafe.SizeOf<T>()));

        public bool Bool() => Number<byte>() != 0;

        public string Str() => Encoding.UTF8.GetString(Take(Count()));

        public byte[] Bytes() => Take(Count()).ToArray();

        public IReadOnlyList<T> List<T>(Func<Reader, T> read)
        {
            var items = new T[Count()];
            for (int i = 0; i < items.Length; i++) items[i] = read(this);
            return items;
        }

        public static Exception UnknownTag() => new InvalidOperationException("The library is not this binding's.");

        int Count() => checked((int)Number<ulong>());

        ReadOnlySpan<byte> Take(int count)
        {
            at += count;
            return data.AsSpan(at - count, count);
        }
    }
}
