namespace Antmicro.Renode.Peripherals.Dse
{
    using System;

    // Up to two instructions a cycle, in order, behind a cache each for code and data. Arm publishes
    // no timing table: the rules are from measurements. `Now` is the cycle of the latest issue.
    internal class CortexM7 : Pipeline
    {
        public CortexM7(Chip chip) : base(chip)
        {
            code = new Cache(chip.CodeCacheBytes, 2, LineBytes, LineBytes, byChance: true);
            data = new Cache(chip.DataCacheBytes, 4, LineBytes, LineBytes, byChance: true);
        }

        protected override bool CachesOutside { get { return true; } }

        protected override void Advance(Instruction instruction, uint address, bool jumps)
        {
            var earliest = EarliestIssue(instruction);
            var pairs = slotIsFree && earliest <= Now && GoesSecond(instruction, address);
            if(!pairs) Now = Math.Max(Now + 1, earliest);
            slotIsFree = !pairs;

            var line = instruction.Address / LineBytes;
            if(line != currentLine && !code.Use(instruction.Address)) Now += chip.CodeMissCycles;
            currentLine = line;
            if(address != 0) Transfer(instruction, address);
            if(instruction.Unit == Unit.Divider) Now += DivisionCycles - 1;
            if(instruction.Unit == Unit.FloatDivider) Now += FloatDivisionCycles;

            Deliver(instruction);
            if(instruction.IsConditionalBranch) Predict(instruction.Address, jumps);
            else if(jumps && instruction.JumpsToRegister) Hold(MispredictionCycles / 2.0);
        }

        private double EarliestIssue(Instruction instruction)
        {
            // A branch is predicted, and looks at its condition later.
            if(instruction.Unit == Unit.Branch || instruction.Unit == Unit.IfThen) return 0;
            var time = atLateAlu.Latest(instruction.Operands, 0);
            time = atEarlyAlu.Latest(instruction.Pointers, atEarlyAlu.Latest(instruction.Shifted, time));
            time = atAccumulator.Latest(instruction.Accumulators, time);
            if(instruction.ReadsEarly) time = atEarlyAlu.Latest(instruction.Operands, time);
            if(instruction.Shifted.Members.Length > 0) time = pastLoad.Latest(instruction.Operands, time);
            if(instruction.Unit == Unit.Multiplier) return atMultiplier.Latest(instruction.Operands, time);
            return instruction.Unit == Unit.Store ? Math.Max(time, storesDrainedAt - StoreBufferCycles) : time;
        }

        private bool GoesSecond(Instruction second, uint address)
        {
            var first = previous;
            if(first.IsList || second.IsList || first.Unit == Unit.Divider || first.IsFloat && second.IsFloat) return false;
            switch(second.Unit)
            {
            case Unit.Alu:
            case Unit.Hint:
                return true;
            case Unit.Dsp:
                return false;
            case Unit.Load: // Odd and even words lie in two banks.
                if(first.Unit == Unit.Load) return ((address ^ previousAddress) & 4) != 0;
                return first.Unit != Unit.FloatMultiplyAdd;
            case Unit.Store:
                return first.Unit != Unit.Store && first.Unit != Unit.Multiplier && first.Unit != Unit.FloatMultiplyAdd;
            case Unit.Multiplier:
                return first.Unit != Unit.Multiplier && first.Unit != Unit.Store;
            case Unit.Shifter:
                return first.Unit != Unit.Shifter && first.Unit != Unit.Dsp && !first.IsShift;
            case Unit.FloatMultiplyAdd:
                return !first.IsSingleAccess;
            default:
                return first.Unit != second.Unit;
            }
        }

        private void Transfer(Instruction instruction, uint address)
        {
            var missCycles = chip.IsInFlash(address) ? chip.ConstantMissCycles : chip.ArenaMissCycles;
            var outside = chip.OutsideAt(address);
            var end = chip.IsCoupled(address) ? 0 : address + instruction.AccessBytes * instruction.Accesses;
            for(var line = address & ~(LineBytes - 1); line < end; line += LineBytes)
            {
                if(data.Use(line)) continue;
                if(outside != null) Now += outside.Transfer(line, LineBytes);
                else if(instruction.Loads) Now += missCycles; // On the chip, a store's miss is buffered.
            }
            if(instruction.IsList) Hold((instruction.Accesses - 1) / 2);
            else if(instruction.Loads && instruction.ExtraTransfers(address) > 0) Hold(3);
            else if(instruction.Unit == Unit.Store) // Part of a word is read, merged and written.
            {
                storesDrainedAt = Math.Max(storesDrainedAt, Now) + (instruction.AccessBytes < 4 ? 2.4 : 1);
            }
        }

        private void Deliver(Instruction instruction)
        {
            int late = 1, early = 2, multiplier = 1, accumulator = 0;
            switch(instruction.Unit)
            {
            case Unit.Alu: // The first of a pair takes the early ALU, if its operands are there.
                var inTime = slotIsFree && atEarlyAlu.Latest(instruction.Operands, 0) <= Now;
                if(inTime && !instruction.NeedsLateAlu) { late = 0; early = 1; }
                break;
            case Unit.Dsp:
                if(instruction.Saturates) { late = multiplier = 2; early = 3; }
                break;
            case Unit.Load:
            case Unit.LoadList:
                if(instruction.AccessBytes < 4) { late = 2; early = 3; }
                multiplier = 2;
                accumulator = 1;
                break;
            case Unit.Multiplier:
                late = multiplier = 2;
                early = 3;
                accumulator = 1;
                break;
            case Unit.Float:
                if(instruction.HasLateResult) late = 3;
                break;
            case Unit.FloatMultiplyAdd:
                late = 5;
                accumulator = 3;
                break;
            }
            pastLoad.Set(instruction.Results, instruction.Loads ? Now + 2 : 0);
            atLateAlu.Set(instruction.Results, Now + late);
            atEarlyAlu.Set(instruction.Results, Now + early);
            atMultiplier.Set(instruction.Results, Now + multiplier);
            atAccumulator.Set(instruction.Results, Now + accumulator);
            atLateAlu.Set(instruction.WrittenBack, Now + 1);
            atEarlyAlu.Set(instruction.WrittenBack, Now + 1);
        }

        // A two-bit counter for each branch.
        private void Predict(uint address, bool jumps)
        {
            var index = address / 2 % leanings.Length;
            if(leanings[index] >= 2 != jumps) Hold(MispredictionCycles);
            leanings[index] = Math.Max(0, Math.Min(3, leanings[index] + (jumps ? 1 : -1)));
        }

        // Nothing issues beside an instruction that holds the pipeline.
        private void Hold(double cycles)
        {
            Now += cycles;
            slotIsFree = false;
        }

        private const uint LineBytes = 32;
        private const int MispredictionCycles = 7, StoreBufferCycles = 8;
        private readonly Cache code, data;
        private readonly Scoreboard atEarlyAlu = new Scoreboard(), atLateAlu = new Scoreboard();
        private readonly Scoreboard atMultiplier = new Scoreboard(), atAccumulator = new Scoreboard();
        private readonly Scoreboard pastLoad = new Scoreboard();
        private readonly int[] leanings = new int[4096];
        private uint currentLine;
        private double storesDrainedAt;
        private bool slotIsFree;
    }
}
