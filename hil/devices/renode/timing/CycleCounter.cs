namespace Antmicro.Renode.Peripherals.Dse
{
    using System;
    using Antmicro.Renode.Core;
    using Antmicro.Renode.Logging.Profiling;
    using Antmicro.Renode.Peripherals.Bus;
    using Antmicro.Renode.Peripherals.CPU;

    // The DWT's cycle counter, or the timer that stands in for it. Renode knows only instructions, so
    // this one times them on a model of the chip. The firmware reads it just as it does on silicon.
    public class CycleCounter : IDoubleWordPeripheral
    {
        public CycleCounter(IMachine machine, CortexM cpu, string pipeline, uint flashStart, uint flashBytes, bool isTimer)
        {
            countRegister = isTimer ? 0x24 : 0x04;
            this.machine = machine;
            this.cpu = cpu;
            chip = new Chip { Pipeline = pipeline, FlashStart = flashStart, FlashBytes = flashBytes };
            trace = new Trace(machine.SystemBus);
            Reset();
        }

        // The test firmware's own code is free: a timer interrupt then changes no count.
        public ulong FirmwareEnd { get; set; }

        // The rate at which the counter follows the host's clock while the firmware is idle.
        public ulong Frequency { get; set; }

        // All since the counter was last started afresh.
        public ulong Instructions { get { return trace.Instructions; } }
        public uint LowestStackPointer { get; private set; }
        public uint UndefinedAt { get { return pipeline == null ? 0 : pipeline.UndefinedAt; } }
        public uint UnalignedAt { get { return pipeline == null ? 0 : pipeline.UnalignedAt; } }

        // Sets one of a Chip's figures.
        public void Describe(string figure, uint value)
        {
            var field = typeof(Chip).GetField(figure);
            field.SetValue(chip, Convert.ChangeType(value, field.FieldType));
        }

        public void DescribeOutside(uint origin, uint size, uint cyclesOf64Bytes, uint seekCycles, bool writable)
        {
            chip.Outside.RemoveAll(each => each.Origin == origin);
            chip.Outside.Add(new Outside
            {
                Origin = origin, Size = size, ByteCycles = cyclesOf64Bytes / 64.0, SeekCycles = seekCycles, Writable = writable,
            });
        }

        // Timing slows the emulator severalfold, so runs that are only checked go without.
        public void Time(bool on)
        {
            using(machine.ObtainPausedState(true))
            {
                if(on) cpu.SetHookAtMemoryAccess(OnAccess);
                else cpu.SetHookAtMemoryAccess(null);
                cpu.SetHookAtBlockBegin(on ? (Action<ulong, uint>)OnBlock : null);
                inModel = false;
            }
        }

        public void AddIdleTime(TimeSpan time)
        {
            if(counting) offset += (uint)(ulong)(time.TotalSeconds * Frequency);
        }

        public void Reset()
        {
            trace.ForgetCode();
            counting = inModel = false;
            unlocked = chip.Pipeline != "m7";
            offset = 0;
            pipeline = null;
        }

        public uint ReadDoubleWord(long register)
        {
            return register == countRegister ? offset + Cycles() : register == Control && counting ? 1u : 0;
        }

        public void WriteDoubleWord(long register, uint value)
        {
            if(register == LockAccess && chip.Pipeline == "m7") unlocked = value == UnlockKey;
            if(register == Control && unlocked)
            {
                counting = (value & 1) != 0;
                if(!counting && pipeline != null) trace.EndBlock(0);
            }
            if(register != countRegister || !unlocked) return;
            if(!counting) StartAfresh();
            offset = value - Cycles();
        }

        // With empty caches, as after an application's other work.
        private void StartAfresh()
        {
            trace.Start(pipeline = Pipeline.Of(chip));
            LowestStackPointer = uint.MaxValue;
        }

        private uint Cycles()
        {
            if(pipeline == null) return 0;
            if(!inModel) trace.CatchUp();
            return (uint)(ulong)pipeline.Now;
        }

        private void OnBlock(ulong address, uint instructions)
        {
            inModel = counting && address >= FirmwareEnd && pipeline != null;
            if(!inModel || instructions == 0) return;
            // Paint on the stack misses the part of a frame that is reserved and never written.
            if(trace.ReservedStack) LowestStackPointer = Math.Min(LowestStackPointer, (uint)cpu.SP.RawValue);
            trace.BeginBlock((uint)address, instructions);
        }

        private void OnAccess(ulong pc, MemoryOperation operation, ulong address, ulong physical, uint bytes, ulong value)
        {
            OnAccess(pc, operation, address, physical, value);
        }

        // Earlier Renodes call this one.
        private void OnAccess(ulong pc, MemoryOperation operation, ulong address, ulong physical, ulong value)
        {
            if(inModel && operation != MemoryOperation.InsnFetch) trace.Access((uint)pc, (uint)address);
        }

        private const long Control = 0x000, LockAccess = 0xFB0;
        private const uint UnlockKey = 0xC5ACCE55;
        private readonly long countRegister;
        private readonly IMachine machine;
        private readonly CortexM cpu;
        private readonly Chip chip;
        private readonly Trace trace;
        private Pipeline pipeline;
        private uint offset;
        private bool counting, unlocked, inModel;
    }
}
