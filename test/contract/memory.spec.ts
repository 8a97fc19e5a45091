import { inMemory } from './backends.js';
import { describeContract } from './contract.js';

describeContract(inMemory(), { hasProcessQueue: false });
