/** The rules of docs/internals/failover.md, in parts that a run can leave out one by one. */
export type Rule =
  // 1. Join first
  | 'replicas acknowledge a join'
  | 'a member that was added again waits again'
  | 'a process that lapsed waits again'
  // 2. No trust without membership
  | 'a lapse ends all holds'
  | 'a lapse ends what is left of holdAtLeast'
  | 'an answer after a lapse is void'
  // 3. Name the master
  | 'a grant names its master'
  | 'each grant of a write checks for itself'
  | 'a renewal names its master'
  | 'a release names its master'
  | 'an answer from a master left is void'
  | 'a process does not go back to the predecessor'
  | 'a master out of line is doubted'
  // 4. Recover, then check in
  | 'holds are taken again'
  | 'a hold that is ending is retaken'
  | 'a downgrade under way is retaken as a read'
  | 'a retake never shortens'
  // 5. Remove only what must be stale
  | 'a hold that is ending removes nobody'
  | 'a removal names its hold'
  | 'a removed hold must still conflict'
  | 'a full semaphore is overfilled'
  | 'an overfilled semaphore grants nothing'
  // 6.
  | 'Redis judges the recovery'
  // 7. Wait for the others
  | 'grants wait for every member'
  | 'a hand-over or resume waits like a grant'
  | 'an absent member is dropped a grace after the change'
  | 'the grace has a third for a deposed master'
  // 8. No roster, no knowledge
  | 'a missing roster pauses grants'
  | 'a master that went unseen pauses grants'
  | 'a pause outlasts a failover'
  | 'a young server pauses grants'
  // 9.
  | 'renewals wait for stragglers'
  | 'a master out of line is timed from arrival'
  // The default
  | 'survivors write whom they remember'
  | 'a roster in doubt gathers'
  | 'a promoted server without a roster gathers'
  | 'a member is awaited for its own grace'
  | 'only an open roster is vouched for'
  | 'a check comes before the retake'
  // Passing a lock on
  | 'a lock that is passed on keeps its deadline'
  | 'passing on waits like a grant'
  | 'a hold in doubt is not passed on'
  | 'a hold that the thread has renewed is not passed on'
  | 'a release waits for the check'
  | 'the previous holder hears what the recovery found'
  // With a blocked event loop
  | 'the thread stays on the recovered identity'
  | 'a covered hold is retaken for a whole lease';
