// The cores that run one instruction at a time, behind ST's flash interface.
namespace Antmicro.Renode.Peripherals.Dse
{
    using System;

    // The ART accelerator: one read of the flash at a time, a cache each for code and constants,
    // and a buffer for the line of code after this one. Each method returns when its line is there.
    internal class FlashInterface
    {
        public FlashInterface(Chip chip)
        {
            this.chip = chip;
            code = new Cache(chip.CodeCacheBytes, Cache.AnyWay, 32, chip.FlashLineBytes);
            constants = new Cache(chip.DataCacheBytes, Cache.AnyWay, 32, chip.FlashLineBytes);
        }

        public double Fetch(uint address, double asked)
        {
            var line = address & ~(chip.FlashLineBytes - 1);
            if(line == currentLine || !chip.IsInFlash(line)) return 0;
            currentLine = line;
            var arrival = code.Use(line) ? 0 : line == nextLine ? nextArrival : Read(asked, chip.CodeMissCycles);
            line += chip.FlashLineBytes;
            if(chip.Prefetch && line != nextLine && !code.Holds(line))
            {
                nextLine = line;
                nextArrival = Read(asked, chip.CodeMissCycles);
            }
            return arrival;
        }

        public double Load(uint address, uint bytes, double now)
        {
            if(!chip.IsInFlash(address)) return now;
            for(var line = address & ~(chip.FlashLineBytes - 1); line < address + bytes; line += chip.FlashLineBytes)
            {
                if(!constants.Use(line)) now = Read(now, chip.ConstantMissCycles);
            }
            return now;
        }

        private double Read(double asked, uint waitStates)
        {
            var arrival = Math.Max(asked, freeAt) + waitStates;
            freeAt = arrival + 1;
            return arrival;
        }

        private readonly Chip chip;
        private readonly Cache code, constants;
        private uint currentLine, nextLine;
        private double nextArrival, freeAt;
    }

    internal abstract class BehindFlashInterface : Pipeline
    {
        protected BehindFlashInterface(Chip chip) : base(chip) { flash = new FlashInterface(chip); }

        protected void Fetch(Instruction instruction)
        {
            WaitUntil(flash.Fetch(instruction.Address, afterJump ? Now : Now - FetchLead));
            WaitUntil(flash.Fetch(instruction.End - 1, Now - FetchLead));
        }

        protected void AwaitConstants(Instruction instruction, uint address)
        {
            if(instruction.Loads) Now = flash.Load(address, instruction.AccessBytes * instruction.Accesses, Now);
        }

        private const int FetchLead = 2; // cycles by which fetching runs ahead in straight code
        private readonly FlashInterface flash;
    }

    // Cortex-M4 Technical Reference Manual, section 3.3.
    internal class CortexM4 : BehindFlashInterface
    {
        public CortexM4(Chip chip) : base(chip) {}

        protected override void Advance(Instruction instruction, uint address, bool jumps)
        {
            var straddles = instruction.IsWide && (instruction.Address & 2) != 0;
            if(straddles && afterJump) Now += 1;
            Fetch(instruction);
            // An address is formed a stage early, so it waits for a result that is just made.
            var needsLastResult = instruction.Pointers.Meets(previous.Results);
            if(needsLastResult && previous.Unit != Unit.Load) Now += 1;
            AwaitConstants(instruction, address);
            var overlapsLoad = previous.Unit == Unit.Load && !needsLastResult
                && chip.IsInFlash(address) == chip.IsInFlash(previousAddress);
            var onSteppedBase = previous.IsSingleAccess && instruction.IsSingleAccess
                && instruction.Pointers.Meets(previous.WrittenBack);
            var followsSteps = onSteppedBase && runOpenedWithStep;
            overlapsLoad &= !followsSteps;
            runOpenedWithStep = instruction.Unit == Unit.Load && instruction.WrittenBack.Members.Length > 0
                && (previous.Unit != Unit.Load || followsSteps);
            Now += StoreBufferCycles(instruction, onSteppedBase, overlapsLoad);
            var cycles = CyclesOf(instruction, address, overlapsLoad);
            Now += cycles + FetchBubble(cycles > 1, straddles && !jumps);
            if(jumps) Now += instruction.JumpsToRegister ? 3 : 2;
        }

        // A store finishes behind the next instruction, unless that wants the bus or its base.
        private int StoreBufferCycles(Instruction instruction, bool onSteppedBase, bool overlapsLoad)
        {
            var stores = instruction.Unit == Unit.Store;
            if(previous.Unit != Unit.Store) return stores && overlapsLoad && !instruction.HasIndex ? -1 : 0;
            return (stores ? onSteppedBase : instruction.Loads && !previous.HasIndex) ? 1 : 0;
        }

        protected virtual int CyclesOf(Instruction instruction, uint address, bool overlapsLoad)
        {
            switch(instruction.Unit)
            {
            case Unit.Load:
                return (overlapsLoad ? 1 : 2) + instruction.ExtraTransfers(address);
            case Unit.Store:
                return (instruction.HasIndex && !overlapsLoad ? 2 : 1) + instruction.ExtraTransfers(address);
            case Unit.LoadList:
            case Unit.StoreList:
                return 1 + (int)instruction.Accesses;
            case Unit.IfThen: // It folds onto a narrow instruction.
                return previous.Bytes == 2 ? 0 : 1;
            case Unit.Divider:
                return DivisionCycles;
            case Unit.FloatMultiplyAdd:
                return 3;
            case Unit.FloatDivider:
                return FloatDivisionCycles;
            default:
                var awaitsFloat = previous.Unit == Unit.Float && previous.HasLateResult
                    && instruction.Operands.Meets(previous.Results);
                return awaitsFloat ? 2 : 1;
            }
        }

        // The prefetch queue fills during a slow instruction. Three in a row that each lie across
        // two words drain it, and it takes a cycle to get going again.
        private int FetchBubble(bool isSlow, bool straddles)
        {
            if(isSlow || !straddles)
            {
                queuedWords = isSlow ? 3 : 0;
                return 0;
            }
            return queuedWords > 0 && --queuedWords == 0 ? 1 : 0;
        }

        private int queuedWords;
        private bool runOpenedWithStep; // Such loads do not overlap while they share that base.
    }

    // An M4 with a slower multiplier: Cortex-M3 Technical Reference Manual, section 3.3.
    internal class CortexM3 : CortexM4
    {
        public CortexM3(Chip chip) : base(chip) {}

        protected override int CyclesOf(Instruction instruction, uint address, bool overlapsLoad)
        {
            if(instruction.Unit != Unit.Multiplier) return base.CyclesOf(instruction, address, overlapsLoad);
            var isLong = instruction.IsWide && instruction.Results.Members.Length == 2;
            return (isLong ? 4 : 1) + (instruction.Accumulators.Members.Length > 0 ? 1 : 0);
        }
    }
}
