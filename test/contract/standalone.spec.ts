import { onRedis } from './backends.js';
import { describeContract } from './contract.js';

describeContract(onRedis('standalone'));
