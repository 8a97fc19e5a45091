import {
  type Busy,
  EVICTED,
  type FenceAnswer,
  GRANTED,
  type Granted,
  type HandOverAnswer,
  HELD,
  type ListGranted,
  NOT_HELD,
  type ParkAnswer,
  type PlacesAnswer,
  type RedeemAnswer,
  RELEASED,
  type ReleaseAnswer,
  type UpdateAnswer,
} from './answers.js';

/** Names a script's reply. `repeated`: the operation may have run before the run that gave it. */
export type Reader<Answer> = (reply: never, repeated: boolean) => Answer;

/** With the number of other processes that wait, if there are any. */
type AcquireReply = number | [number, number];

function acquireReader(
  granted: (value: number) => Granted,
): (reply: AcquireReply, repeated: boolean) => Granted | Busy {
  const read = (value: number, unsure: boolean): Granted | Busy =>
    value < 0 ? { type: 'busy', retryIn: -value, unsure } : granted(value);
  return (reply, repeated) =>
    typeof reply === 'number' ? read(reply, repeated) : { ...read(reply[0], repeated), peers: reply[1] };
}

const readGrant = (token: number): Granted => (token > 0 ? { type: 'granted', token } : GRANTED);

export const readAcquire = acquireReader(readGrant);

export const readPermit = acquireReader((room) => ({ type: 'granted', room }));

export function listReader(length: number, read: typeof readAcquire): Reader<ListGranted> {
  return (replies: AcquireReply[], repeated) => {
    const answers = replies.map((reply) => read(reply, repeated));
    const grants = answers.filter((answer) => answer.type === 'granted');
    return {
      type: 'granted',
      grants,
      busy: answers.find((answer) => answer.type === 'busy'),
      unsure: repeated && grants.length < length,
    };
  };
}

export const readPlaces = (due: string[]): PlacesAnswer => ({ type: 'kept', due });

export const readHandOver = (reply: number, repeated: boolean): HandOverAnswer =>
  reply >= 0
    ? readGrant(reply)
    : reply === -1
      ? { type: 'not-held', repeated }
      : { type: 'busy', retryIn: 0, unsure: repeated };

export const readPark = (left: number, repeated: boolean): ParkAnswer =>
  left < 0 ? { type: 'not-held', repeated } : { type: 'held', left };

export const readRedeem = (reply: number): RedeemAnswer => (reply < 0 ? NOT_HELD : readGrant(reply));

export const readUpdate = (reply: number): UpdateAnswer =>
  reply > 0 ? HELD : reply < 0 ? EVICTED : NOT_HELD;

export const readFence = (reply: number): FenceAnswer => (reply > 0 ? readGrant(reply) : NOT_HELD);

export const readRelease = (reply: number, repeated: boolean): ReleaseAnswer =>
  reply < 0 ? { type: 'not-held', repeated } : reply > 0 ? { type: 'released', listeners: reply } : RELEASED;
