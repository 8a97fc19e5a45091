import { onRedis } from '../contract/backends.js';
import { describeContract } from '../contract/contract.js';
import { startEvicting } from './support.js';

describe('on a server that can evict', () => describeContract(onRedis(startEvicting)));
